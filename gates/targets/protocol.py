"""What the engine and a target say to each other."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True, slots=True)
class Question:
    function: str
    input: Any


@dataclass(frozen=True, slots=True)
class Answer:
    """What the target said, unaltered; or, in `error`, why there is no usable answer."""

    decision: str | None = None
    report: dict[str, Any] = field(default_factory=dict)
    candidate: str | None = None
    error: str | None = None


class TargetDidNotStart(Exception):
    """No case can be asked. The message holds the cause and the target's stderr."""


class Target(Protocol):
    def ask(self, questions: Iterable[Question]) -> Iterator[tuple[int, Answer]]:
        """Yield exactly one answer for each question, with the question's index, in any order.

        Questions are taken from the iterable only as they are handed to the target.
        """
