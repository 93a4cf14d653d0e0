"""What a worker does with a shard that it has claimed."""

from collections import deque
from dataclasses import replace
from typing import Any

from django.utils import timezone

from egbe_site.formats.storable import storable_text
from gates.engine.asking import TargetLog
from gates.engine.files import Upload
from gates.engine.kind import Context, FigureGate
from gates.engine.questioning import Questioning
from gates.engine.reports import GateReport, Outcome
from gates.runs.hosting import NotHostable, hosted_target
from gates.runs.leases import Lease
from gates.runs.models import Run, Shard
from gates.runs.recording import close_if_done, record_problem, record_results
from gates.runs.standings import reports_for_requirements, standings_of
from gates.suites.models import Case, EvidenceFile
from gates.targets.definitions import TargetDefinition
from gates.targets.protocol import Launch, TargetDidNotStart
from gates.targets.registry import open_target

MAX_CLAIMS = 20  # A shard that kills every worker must not be tried for ever.


def work_on(lease: Lease) -> None:
    """Raises LeaseLost, having written nothing since the loss."""
    shard, problem = lease.shard, None
    try:
        if shard.claims > MAX_CLAIMS:
            problem = f"{MAX_CLAIMS} workers stopped in the middle of this run. The server's log has the cause."
        elif shard.run.is_active and isinstance(gate := shard.run.gate.definition, FigureGate):
            _evaluate(lease, gate)
        elif shard.run.is_active and shard.case_ids:
            _Asking(lease).run()
    except (TargetDidNotStart, NotHostable) as error:
        problem = str(error)

    with lease.writing(to_end=True) as run:
        Shard.objects.filter(pk=shard.pk).update(done=True)
        if problem:
            record_problem(run, problem)
        close_if_done(run)


def _evaluate(lease: Lease, gate: FigureGate[Any, Any]) -> None:
    run = lease.shard.run
    sent = EvidenceFile.objects.filter(push=run.push_id, name__in=gate.evidence_files()).select_related("file")
    evidence = Upload({each.name: bytes(each.file.content) for each in sent})
    context = Context(run.gate.version.bundle, evidence, {}, timezone.now())
    if gate.requires():
        context = replace(context, reports=_required_reports(run))
    report = lease.hold_during(lambda: gate.evaluate(context))
    with lease.writing() as locked:
        locked.report = report
        locked.save(update_fields=["report"])


def _required_reports(run: Run) -> dict[str, GateReport]:
    if not run.shadow:
        return reports_for_requirements(standings_of(run.gate.version, run.candidate).values())
    shadows = run.project.runs.filter(candidate=run.candidate, shadow=True, gate__version=run.gate.version)
    return {each.report.id: each.report for each in shadows.order_by("pk") if each.report}


class _Asking:
    """Asks the shard's cases that have no result yet, and stores the outcomes as they come."""

    def __init__(self, lease: Lease) -> None:
        self.lease = lease
        self.cases = _open_cases(lease.shard)
        self.questioning = Questioning([(case.suite.definition, case.definition) for case in self.cases])
        self.outcomes: deque[tuple[Case, Outcome]] = deque()
        self.log = TargetLog()
        self.stored: dict[str, int | str] = {}

    def run(self) -> None:
        hosted = hosted_target(run := self.lease.shard.run)
        launch = Launch(hosted.directory, hosted.environment, self.log, run.candidate, self.lease.stop)
        try:
            self.lease.hold_during(lambda: self._ask(hosted.definition, launch), on_tick=self._store)
        except TargetDidNotStart:
            self.questioning.handed = 0
            raise
        finally:
            self._store()

    def _ask(self, definition: TargetDefinition, launch: Launch) -> None:
        with open_target(definition, launch) as target:
            for index, answers in self.questioning.answers(target):
                suite, case = self.questioning.cases[index]
                self.outcomes.append((self.cases[index], suite.judge(case, answers)))

    def _store(self) -> None:
        shard = self.lease.shard
        outcomes = [self.outcomes.popleft() for _ in range(len(self.outcomes))]
        handed = max(shard.handed, len(shard.case_ids) - len(self.cases) + self.questioning.handed)
        state: dict[str, int | str] = {"handed": handed, "log": storable_text("\n".join(self.log.lines))}
        if outcomes or state != self.stored:
            with self.lease.writing() as run:
                record_results(run, outcomes)
                Shard.objects.filter(pk=shard.pk).update(**state)
            self.stored = state


def _open_cases(shard: Shard) -> list[Case]:
    answered = set(shard.run.results.filter(case__in=shard.case_ids).values_list("case", flat=True))
    suites = {suite.pk: suite for suite in shard.run.gate.suites.all()}
    cases = list(Case.objects.filter(pk__in=[pk for pk in shard.case_ids if pk not in answered]))
    for case in cases:
        case.suite = suites[case.suite_id]
    return cases
