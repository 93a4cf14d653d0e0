"""Starting runs. Whatever its source, a run is created by `admit`, against a reservation."""

from collections.abc import Sequence
from typing import Any

import structlog
from django.db import transaction

from budgets.results.holds import Claim, reserve
from egbe_site.audit import services as audit
from egbe_site.operations.wake import wake
from egbe_site.organizations.access import Actor, lock_and_require
from egbe_site.organizations.roles import Permission
from gates.runs.imports.planning import counted_once
from gates.runs.judging.approving import approve
from gates.runs.models import ACTIVE, Import, Run, Shard
from gates.runs.planning import plan_rerun, plan_runs
from gates.runs.plans import Plan
from gates.runs.signals import runs_started
from gates.runs.tasks import take_shard

logger = structlog.get_logger(__name__)


def start_runs(*, actor: Actor, **request: Any) -> list[Run]:
    """Takes what `plan_runs` takes."""
    actor.require(Permission.RUN)
    return admit(actor, plan_runs(**request))


def rerun(*, actor: Actor, **request: Any) -> Run:
    """Takes what `plan_rerun` takes."""
    actor.require(Permission.RUN)
    [run] = admit(actor, [plan_rerun(**request)])
    return run


@transaction.atomic
def admit(actor: Actor, plans: Sequence[Plan]) -> list[Run]:
    """Reserve all the results and model calls, and create the work: for every plan, or for none."""
    lock_and_require(actor, Permission.RUN)
    plans = [counted_once(plan) for plan in plans]
    if new := [plan for plan in plans if plan.run.pk is None]:
        _create(actor, new)
    return [plan.run for plan in plans]


def _create(actor: Actor, plans: Sequence[Plan]) -> None:
    runs = [plan.run for plan in plans]
    for run in runs:
        run.started_by = actor.name
        run.save()
    holds = reserve(actor, [_claim(plan) for plan in plans])
    approve(actor, plans)
    for run, hold in zip(runs, holds, strict=True):
        run.hold = hold
        Run.objects.filter(pk=run.pk).update(hold=hold, approval=run.approval)
        _await_requirements(run)
        logger.info("run_admitted", run_id=run.pk)
    Shard.objects.bulk_create(shard for plan in plans for shard in plan.shards)
    Import.objects.bulk_create(plan.imported for plan in plans if plan.imported)

    first = runs[0]
    started = {"candidate": first.candidate, "release": first.release, "runs": {run.gate.name: run.pk for run in runs}}
    audit.record(actor, "run.rerun" if first.rerun_of else "run.started", subject=first.project, after=started)
    runs_started.send(Run, runs=runs)
    wake(take_shard)


def _claim(plan: Plan) -> Claim:
    run = plan.run
    return Claim(plan.count, run.shown_source, run.project, f"{run.gate}, {run}", run.get_absolute_url())


def _await_requirements(run: Run) -> None:
    if required := run.gate.definition.requires():
        siblings = run.project.runs.filter(candidate=run.candidate, shadow=run.shadow, status__in=ACTIVE)
        run.awaits.set(siblings.filter(gate__name__in=required))
