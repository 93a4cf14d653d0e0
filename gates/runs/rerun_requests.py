"""Asking for a rerun that only a team's own pipeline can do."""

from django.db import transaction

from egbe_site.audit import services as audit
from egbe_site.errors import Conflict
from egbe_site.notifications.events import Event, announce
from egbe_site.organizations.access import Actor, lock_and_require
from egbe_site.organizations.roles import Permission
from gates.runs.models import RerunScope, Run


@transaction.atomic
def request_rerun(*, actor: Actor, run: Run, scope: str = RerunScope.ALL) -> None:
    """Starts nothing here, and reserves nothing: it sends the webhook that can start the pipeline."""
    lock_and_require(actor, Permission.RUN)
    if not run.is_executed_elsewhere:
        raise Conflict(f"The server can repeat run {run.pk} itself.")
    command = run.rerun_command(scope)
    request = {
        "project": run.project.slug,
        "release": run.release or None,
        "candidate": run.candidate,
        "gate": run.gate.name,
        "runId": run.pk,
        "scope": scope,
        "command": command,
        "jobUrl": run.job_url or None,
    }
    audit.record(actor, "run.rerun_requested", subject=run, after=request)
    text = f"{actor.name} asks for a rerun of {run.gate} of {run.project}, at {run.candidate}: {command}"
    announce(actor.organization, Event.RERUN_REQUESTED, text=text, data=request, link=run.get_absolute_url())
