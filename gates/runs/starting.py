"""Starting runs. Whatever asks for one, it is created by `admit`."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import ceil

from django.db import transaction

from egbe_site.audit import services as audit
from egbe_site.errors import Conflict, Invalid
from egbe_site.operations.wake import wake
from egbe_site.organizations.access import Actor, lock_and_require
from egbe_site.organizations.models import Project
from egbe_site.organizations.roles import Permission
from gates.engine.case_gate import CaseGate
from gates.engine.reports import SuiteReport
from gates.engine.selection import BadSelection, Selection
from gates.runs.hosting import hosted_target
from gates.runs.models import ACTIVE, RerunScope, Run, Shard
from gates.runs.signals import runs_started
from gates.runs.tallies import unanswered_cases
from gates.runs.tasks import take_shard
from gates.suites.models import Case
from gates.suites.services import find_version, newest_push, version_for

# Enough shards to occupy many workers, each large enough to be worth starting its target for.
_SHARDS_WANTED = 16
_SMALLEST_SHARD = 50
_LARGEST_SHARD = 1000


@dataclass(frozen=True)
class Plan:
    """A run that is not saved yet, and the cases that it will ask."""

    run: Run
    case_ids: Sequence[int] = ()

    def shards(self) -> list[Shard]:
        size = min(max(ceil(len(self.case_ids) / _SHARDS_WANTED), _SMALLEST_SHARD), _LARGEST_SHARD)
        parts = [self.case_ids[start : start + size] for start in range(0, len(self.case_ids), size)] or [[]]
        return [Shard(run=self.run, number=number, case_ids=part) for number, part in enumerate(parts)]


def start_runs(
    *,
    actor: Actor,
    project: Project,
    candidate: str,
    release: str = "",
    gates: Collection[str] = (),
    skip: Collection[str] = (),
    bundle_version: int | None = None,
    shadow: bool = False,
    branch: str = "",
    job_url: str = "",
) -> list[Run]:
    """Run the named gates and what they require, or all of them. Either every run starts or none does."""
    actor.require(Permission.RUN)
    version = version_for(project, candidate) if bundle_version is None else find_version(project, bundle_version)
    try:
        selected = Selection(only=gates, skip=skip).gates(version.bundle)
    except BadSelection as error:
        raise Invalid(str(error)) from None
    stored = {gate.name: gate for gate in version.gates.all()}
    shared = {"candidate": candidate, "release": release, "shadow": shadow, "branch": branch, "job_url": job_url}
    return admit(actor, [_plan(Run(project=project, gate=stored[gate.id], **shared)) for gate in selected])


def rerun(*, actor: Actor, run: Run, scope: str = RerunScope.ALL) -> Run:
    """Attempt the run's gate again, for the same candidate and bundle version."""
    actor.require(Permission.RUN)
    again = Run(
        project=run.project,
        gate=run.gate,
        candidate=run.candidate,
        release=run.release,
        shadow=run.shadow,
        branch=run.branch,
        rerun_of=run,
        scope=scope,
    )
    only = None
    if scope == RerunScope.ERRORS and isinstance(run.gate.definition, CaseGate):
        only = unanswered_cases(run)
        if not only:
            raise Conflict(f"Every case of {run.gate} has an answer for this candidate, so there is no error to retry.")
    [started] = admit(actor, [_plan(again, only)])
    return started


@transaction.atomic
def admit(actor: Actor, plans: Sequence[Plan]) -> list[Run]:
    lock_and_require(actor, Permission.RUN)
    runs = [plan.run for plan in plans]
    for plan in plans:
        plan.run.started_by = actor.name
        plan.run.save()
        Shard.objects.bulk_create(plan.shards())
        _await_requirements(plan.run)
    first = runs[0]
    started = {"candidate": first.candidate, "release": first.release, "runs": {run.gate.name: run.pk for run in runs}}
    audit.record(actor, "run.rerun" if first.rerun_of else "run.started", subject=first.project, after=started)
    runs_started.send(Run, runs=runs)
    wake(take_shard)
    return runs


def _plan(run: Run, only: Collection[int] | None = None) -> Plan:
    run.push = newest_push(run.project, run.candidate)
    gate = run.gate.definition
    if not isinstance(gate, CaseGate):
        return Plan(run)
    hosted_target(run)  # Refuses now what no worker would run.
    rows = Case.objects.filter(suite__gate=run.gate).values_list("pk", "suite__name")
    suite_of = {pk: suite for pk, suite in rows if only is None or pk in only}
    sizes = Counter(suite_of.values())
    suites = [SuiteReport(s.id, s.required_rate, sizes[s.id]) for s in gate.file.suites if s.id in sizes]
    run.report = gate.summarize(suites, gate.refusals(run.gate.version.bundle))
    return Plan(run, () if run.report.problems else list(suite_of))


def _await_requirements(run: Run) -> None:
    if required := run.gate.definition.requires():
        siblings = run.project.runs.filter(candidate=run.candidate, shadow=run.shadow, status__in=ACTIVE)
        run.awaits.set(siblings.filter(gate__name__in=required))
