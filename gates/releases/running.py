"""The Run buttons of a release's page."""

from collections.abc import Collection

from django.db import transaction

from egbe_site.errors import Conflict
from egbe_site.organizations.access import Actor
from gates.releases.models import Release
from gates.runs.models import RerunScope, Run
from gates.runs.starting import rerun, start_runs


@transaction.atomic
def run_gates(
    *,
    actor: Actor,
    release: Release,
    gates: Collection[str],
    scope: str,
    candidate: str,
    bundle_version: int,
    last_run_seen: int,
) -> list[Run]:
    """Run just these gates, or all if none is named, unless the release has moved on from what the user saw.

    Of two presses of one button, the second finds the first one's runs, and so starts nothing.
    """
    release = Release.objects.select_for_update(no_key=True).get(pk=release.pk)
    if (release.candidate, release.version.number) != (candidate, bundle_version):
        raise Conflict("Nothing was started: this release now has another candidate or bundle version. Look it over.")

    every_gate = {gate.name for gate in release.version.gates.all()}
    chosen = set(gates) or every_gate
    attempts = release.project.runs.counted().filter(candidate=candidate, gate__name__in=chosen).order_by("pk")
    if (newest := attempts.last()) and newest.pk > last_run_seen:
        raise Conflict(f"{newest.gate} was already started, by {newest.started_by}, so it was not started again.")

    if len(chosen) == 1 and newest and newest.gate.version_id == release.version_id:
        return [rerun(actor=actor, run=newest, scope=scope)]
    if scope == RerunScope.ERRORS:
        raise Conflict("Errors are retried for one gate at a time, once it has run under this bundle version.")
    return start_runs(
        actor=actor,
        project=release.project,
        candidate=candidate,
        release=release.name,
        skip=every_gate - chosen,
        bundle_version=bundle_version,
    )
