"""How each gate stands for a candidate, over all of its runs."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from django.db.models import prefetch_related_objects
from django.template.defaultfilters import pluralize
from django.utils import timezone

from egbe_site.formats.rates import percent
from gates.engine.files import Upload
from gates.engine.kind import Context
from gates.engine.kinds.results import ResultsGate
from gates.engine.reports import GateReport, SuiteReport
from gates.runs.models import Run, RunStatus
from gates.runs.tallies import Build, Example, Tally, tallies_of
from gates.suites.models import BundleVersion, Gate

_SUITES_IN_A_MESSAGE = 3


class State(StrEnum):
    OK = "ok"
    FAILED = "failed"
    RUNNING = "running"
    NOT_RUN = "not-run"


@dataclass(frozen=True)
class Standing:
    gate: Gate
    runs: list[Run]  # The gate's attempts for the candidate, oldest first.
    report: GateReport | None  # Of the results that count. None where nothing is known.
    tally: Tally | None = None  # Only for a gate with results.
    waiting: bool = False  # A gate that it requires is running.

    @property
    def state(self) -> State:
        report = self.report
        if report and (report.problems or any(suite.lost for suite in report.suites)):
            return State.FAILED
        if self.waiting or self.active_run:
            return State.RUNNING
        if report is None or any(suite.not_run for suite in report.suites):
            return State.NOT_RUN
        return State.OK if report.ok else State.FAILED

    @property
    def ok(self) -> bool:
        return self.state == State.OK

    @property
    def attempts(self) -> int:
        return len(self.runs)

    @property
    def newest_run(self) -> Run | None:
        return self.runs[-1] if self.runs else None

    @property
    def active_run(self) -> Run | None:
        return next((run for run in reversed(self.runs) if run.is_active), None)

    @property
    def blocking_cases(self) -> list[Example]:
        """The first few failures and errors of each suite that is under its minimum."""
        under = {suite.id for suite in self._suites if not suite.ok}
        return [example for example in self.tally.failures if example.suite in under] if self.tally else []

    @property
    def message(self) -> str:
        match self.state:
            case State.OK:
                return ""
            case State.RUNNING:
                return "It waits for the gates that it requires." if self.waiting else "It is running."
            case State.NOT_RUN:
                return self._what_is_missing()
            case State.FAILED:
                return self._what_failed()

    @property
    def _suites(self) -> list[SuiteReport]:
        return self.report.suites if self.report else []

    def _what_failed(self) -> str:
        if self.report and self.report.problems:
            first, *others = self.report.problems
            return f"{first} (and {len(others)} more)" if others else first
        under = [suite for suite in self._suites if suite.lost] or [suite for suite in self._suites if not suite.ok]
        sentences = [_shortfall(suite) for suite in under[:_SUITES_IN_A_MESSAGE]]
        if more := len(under[_SUITES_IN_A_MESSAGE:]):
            sentences.append(f"So {pluralize(more, 'is,are')} {more} more suite{pluralize(more)}.")
        return " ".join(sentences)

    def _what_is_missing(self) -> str:
        run = self.newest_run
        if run and run.report and run.report.problems and run.gate_id == self.gate.pk and self.tally:
            return run.report.problems[0]
        if run is None:
            return "It has not been run for this candidate."
        if self.tally is None:
            cause = "was cancelled" if run.status == RunStatus.CANCELLED else "was of another definition"
            return f"Its last run {cause}. Run it again."
        if run.has_old_judge:
            return f"Its judge has been saved again since {run.judge} graded it. Run it again."
        missing = sum(suite.not_run for suite in self._suites)
        stale = f"; {self.tally.stale:,} changed after being answered" if self.tally.stale else ""
        return f"{missing:,} case{pluralize(missing, ' has,s have')} no result for this candidate{stale}."


def standings_of(version: BundleVersion, candidate: str) -> dict[str, Standing]:
    build = Build(version, candidate)
    return standings_of_builds([build])[build]


def standings_of_builds(builds: Collection[Build]) -> dict[Build, dict[str, Standing]]:
    """Each build's standings, by gate name and in its bundle's order, in a fixed number of queries."""
    prefetch_related_objects([build.version for build in builds], "gates")
    counted = Run.objects.counted().filter(
        project__in={build.version.project_id for build in builds}, candidate__in={build.candidate for build in builds}
    )
    runs: defaultdict[tuple[int, str], list[Run]] = defaultdict(list)
    for run in counted.select_related("gate", "judge", "project__organization").order_by("pk"):
        runs[run.project_id, run.candidate].append(run)
    runs_by_build = {build: runs[build.version.project_id, build.candidate] for build in builds}
    tallies = tallies_of(runs_by_build)
    return {build: _standings(build.version, runs_by_build[build], tallies[build]) for build in builds}


def reports_for_requirements(standings: Iterable[Standing]) -> dict[str, GateReport]:
    return {standing.gate.name: standing.report for standing in standings if standing.report}


def _standings(version: BundleVersion, runs: list[Run], tallies: dict[str, Tally]) -> dict[str, Standing]:
    standings = {gate.name: _standing(gate, runs, tallies.get(gate.name)) for gate in version.gates.all()}
    for name, standing in standings.items():
        if standing.report and (required := standing.gate.definition.requires()):
            standings[name] = _as_its_requirements_stand(standing, [standings[each] for each in required])
    return standings


def _standing(gate: Gate, runs: list[Run], tally: Tally | None) -> Standing:
    if tally or gate.kind == ResultsGate.kind:
        named = [run for run in runs if run.gate.name == gate.name]
        return Standing(gate, named, tally.report if tally else None, tally)
    alike = [run for run in runs if run.gate.fingerprint == gate.fingerprint]
    attempts = [run for run in runs if run.gate.name == gate.name or run in alike]
    return Standing(gate, attempts, alike[-1].report if alike else None)


def _as_its_requirements_stand(standing: Standing, required: list[Standing]) -> Standing:
    """A readiness gate that has run follows its requirements: a later failure blocks it, a cleared error does not."""
    gate = standing.gate
    if any(each.state == State.RUNNING for each in required):
        return replace(standing, report=None, waiting=True)
    context = Context(gate.version.bundle, Upload({}), reports_for_requirements(required), timezone.now())
    return replace(standing, report=gate.definition.evaluate(context))


def _shortfall(suite: SuiteReport) -> str:
    counts = [f"{suite.failed:,} failed"] if suite.failed else []
    if suite.errors:
        counts.append(f"{suite.errors:,} error{pluralize(suite.errors)} to retry")
    minimum = percent(suite.minimum_pass_rate)
    return f"{suite.id} is under its minimum of {minimum}: of {suite.total:,} cases, {' and '.join(counts)}."
