"""What a benchmark found."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass
class Result:
    title: str
    columns: Sequence[str]
    rows: list[Sequence[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    missed: bool = False

    def target(self, wording: str, *, met: bool) -> str:
        """Records whether a target was met, and returns its cell."""
        self.missed |= not met
        return f"{wording}: {'met' if met else 'MISSED'}"

    def at_most(self, ratio: float, limit: float) -> str:
        return self.target(f"{ratio:.2f}x, at most {limit:g}x", met=ratio <= limit)

    def at_least(self, ratio: float, limit: float) -> str:
        return self.target(f"{ratio:.2f}x, at least {limit:g}x", met=ratio >= limit)

    def markdown(self) -> str:
        table = ["| " + " | ".join(row) + " |" for row in (self.columns, ["---"] * len(self.columns), *self.rows)]
        return "\n\n".join([f"### {self.title}", "\n".join(table), *self.notes])
