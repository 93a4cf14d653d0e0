"""Whether a release may ship, and what blocks it."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from gates.releases.models import Release
from gates.runs.standings import Standing, State, standings_of_builds


class Word(StrEnum):
    READY = "ready"
    BLOCKED = "blocked"
    RUNNING = "running"


class BlockerCode(StrEnum):
    """In the order in which blockers are listed."""

    GATE_FAILED = "gate-failed"
    GATE_NOT_RUN = "gate-not-run"
    GATE_RUNNING = "gate-running"


@dataclass(frozen=True)
class Blocker:
    code: BlockerCode
    message: str
    standing: Standing

    @property
    def gate(self) -> str:
        return self.standing.gate.name


@dataclass(frozen=True)
class Verdict:
    release: Release
    standings: list[Standing]

    @cached_property
    def blockers(self) -> list[Blocker]:
        blocking = sorted(self.standings, key=lambda standing: bool(standing.gate.definition.requires()))
        return [
            Blocker(code, standing.message, standing)
            for code in BlockerCode
            for standing in blocking
            if code == f"gate-{standing.state}"
        ]

    @property
    def word(self) -> Word:
        states = {standing.state for standing in self.standings}
        if states == {State.OK}:
            return Word.READY
        return Word.RUNNING if State.RUNNING in states and State.FAILED not in states else Word.BLOCKED

    @property
    def is_live(self) -> bool:
        """Work is going on, also where a failure has already settled the verdict."""
        return any(standing.active_run for standing in self.standings)


def verdict_of(release: Release) -> Verdict:
    [verdict] = verdicts_of([release])
    return verdict


def verdicts_of(releases: Iterable[Release]) -> list[Verdict]:
    """In a fixed number of queries, however many releases there are."""
    releases = list(releases)
    standings = standings_of_builds({release.build for release in releases})
    return [Verdict(release, list(standings[release.build].values())) for release in releases]
