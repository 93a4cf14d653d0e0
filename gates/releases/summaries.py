"""A verdict, laid out for pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from django.db.models import Max

from gates.engine.reports import SuiteReport
from gates.releases.models import Release
from gates.releases.verdicts import Blocker, Verdict, verdicts_of
from gates.runs.models import Result, Run
from gates.runs.standings import Standing
from gates.runs.tallies import Example

EARLIER_CANDIDATES_SHOWN = 10


@dataclass(frozen=True)
class FailingCase:
    example: Example
    reason: str


@dataclass(frozen=True)
class Explanation:
    blocker: Blocker
    cases: list[FailingCase]

    @property
    def more_cases(self) -> int:
        report = self.blocker.standing.report
        suites = report.suites if report else []
        return sum(suite.failed + suite.errors for suite in suites if not suite.ok) - len(self.cases)


def explain(blockers: Sequence[Blocker], *, most_cases: int) -> list[Explanation]:
    """Each blocker with its first failing cases and their first reasons, in one query."""
    shown = [blocker.standing.blocking_cases[:most_cases] for blocker in blockers]
    results = Result.objects.filter(pk__in=[example.result_id for examples in shown for example in examples])
    reasons = {pk: next(iter(every), "") for pk, every in results.values_list("pk", "reasons")}
    return [
        Explanation(blocker, [FailingCase(example, reasons[example.result_id]) for example in examples])
        for blocker, examples in zip(blockers, shown, strict=True)
    ]


@dataclass(frozen=True)
class GateRow:
    standing: Standing

    @property
    def passed(self) -> int:
        return sum(suite.passed for suite in self._suites)

    @property
    def total(self) -> int:
        return sum(suite.total for suite in self._suites)

    @property
    def errors(self) -> int:
        return sum(suite.errors for suite in self._suites)

    @property
    def has_run(self) -> bool:
        """As the release's bundle version defines it, so that there is a run to repeat."""
        run = self.standing.newest_run
        return run is not None and run.gate_id == self.standing.gate.pk

    @property
    def _suites(self) -> list[SuiteReport]:
        return self.standing.report.suites if self.standing.report else []


@dataclass(frozen=True)
class SuiteRow:
    """How one suite stands for one release."""

    standing: Standing
    report: SuiteReport

    @property
    def rate(self) -> Fraction | None:
        """Unknown until every case has a result."""
        return None if self.report.not_run else self.report.pass_rate

    @property
    def status(self) -> str:
        if self.report.lost:
            return "failed"
        if self.report.not_run:
            return "running" if self.standing.active_run else "not-run"
        return "passed" if self.report.ok else "error"

    @property
    def concern(self) -> tuple[bool, bool, Fraction]:
        """Sorts the suites that block first, each group from its lowest rate."""
        return not self.report.lost, self.report.ok, self.report.pass_rate


def suite_rows(verdict: Verdict) -> list[SuiteRow]:
    return [SuiteRow(each, suite) for each in verdict.standings if each.report for suite in each.report.suites]


def earlier_candidates(release: Release) -> list[Verdict]:
    """How the release would stand with each of its other candidates, newest first."""
    others = release.project.runs.counted().filter(release=release.name).exclude(candidate=release.candidate)
    last_of_each = others.values("candidate").annotate(last=Max("pk")).values("last")
    runs = Run.objects.filter(pk__in=last_of_each).select_related("gate__version").order_by("-pk")
    return verdicts_of(
        Release(
            project=release.project,
            name=release.name,
            candidate=run.candidate,
            version=run.gate.version,
            updated_at=run.created_at,
        )
        for run in runs[:EARLIER_CANDIDATES_SHOWN]
    )
