from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Change:
    place: str  # A gate, or "gate/suite".
    text: str
    weakens: bool
    cases: Sequence[str] = ()
    dilutes: Sequence[str] = ()  # The old suites whose failures now weigh less, as they are among more cases.

    def __str__(self) -> str:
        return f"{self.place}: {self.text}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
