"""What a target prints while it is asked."""

from collections import deque

LOG_LINES = 500
_LONGEST_LOG_LINE = 2000


class TargetLog:
    """The last lines that a target printed, apart from its answers."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=LOG_LINES)

    def __call__(self, line: str) -> None:
        self._lines.append(line[:_LONGEST_LOG_LINE])

    @property
    def lines(self) -> list[str]:
        return list(self._lines.copy())
