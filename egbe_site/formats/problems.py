"""What is wrong with a file that a user wrote, and where."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

Location: TypeAlias = tuple[str | int, ...]


class Flaw(NamedTuple):
    """A broken rule, at the keys and indexes that lead to it inside a document."""

    location: Location
    message: str


@dataclass(frozen=True, slots=True)
class Problem:
    file: str
    place: str
    message: str

    def __str__(self) -> str:
        return ": ".join(part for part in (self.file, self.place, self.message) if part)


class InvalidInput(Exception):
    """Carries every problem that was found, so that one edit can mend them all."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(map(str, self.problems)))
