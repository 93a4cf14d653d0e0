"""From a judge's verdicts to a grade. Values in, values out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from gates.engine.kinds.judge import UNSTABLE
from gates.engine.reports import Outcome, Status


class Ballot(Protocol):
    """How one asking ended. With no readable verdict, `passed` is None and `reason` says why."""

    @property
    def passed(self) -> bool | None: ...

    @property
    def reason(self) -> str: ...


@dataclass(frozen=True)
class Vote:
    """On one criterion, for one answer. There are fewer ballots than askings where a run was cut short."""

    ballots: Sequence[Ballot]
    askings: int

    @property
    def passes(self) -> int:
        return sum(ballot.passed is True for ballot in self.ballots)

    @property
    def fails(self) -> int:
        return sum(ballot.passed is False for ballot in self.ballots)

    @property
    def status(self) -> Status:
        """It holds with more than half of the askings, and fails once no missing verdict could bring that about."""
        if 2 * self.passes > self.askings:
            return Status.PASSED
        return Status.ERROR if 2 * (self.askings - self.fails) > self.askings else Status.FAILED

    @property
    def is_unstable(self) -> bool:
        return bool(self.passes and self.fails)

    @property
    def fault(self) -> str:
        """Why it does not hold."""
        if self.status == Status.FAILED:
            return f"{self.fails} of {self.askings} said fail: {self._reason(passed=False)}"
        missing = self.askings - self.passes - self.fails
        return f"{missing} of {self.askings} gave no verdict: {self._reason(passed=None)}"

    def _reason(self, *, passed: bool | None) -> str:
        return next((each.reason for each in self.ballots if each.passed is passed), "The run ended first.")


def grade(votes: Mapping[str, Vote]) -> Outcome:
    """An answer passes when every criterion holds. One that fails is a failure, whatever became of the others."""
    counts = {UNSTABLE: 1} if any(vote.is_unstable for vote in votes.values()) else None
    for status in (Status.FAILED, Status.ERROR):
        if faults := [f'criterion "{name}": {vote.fault}' for name, vote in votes.items() if vote.status == status]:
            return Outcome(status, faults, counts=counts)
    return Outcome(Status.PASSED, counts=counts)
