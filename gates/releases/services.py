from collections.abc import Sequence

from django.utils import timezone

from egbe_site.errors import NotFound
from egbe_site.organizations.models import Project
from gates.releases.models import Release
from gates.releases.verdicts import Word, verdicts_of
from gates.runs.models import Run


def find_release(project: Project, name: str) -> Release:
    try:
        return Release.objects.of(project.organization).get(project=project, name=name)
    except Release.DoesNotExist:
        raise NotFound(f'{project} has no release "{name}". `egbe run --release` starts one.') from None


def follow_runs(runs: Sequence[Run], **_: object) -> None:
    """A candidate becomes a release's current one with its first run there. Going back to an older one never does."""
    run = runs[0]
    if not run.release or run.shadow or run.rerun_of:
        return
    build = {"candidate": run.candidate, "version": run.gate.version}
    release, created = run.project.releases.get_or_create(name=run.release, defaults=build)
    if created:
        others = verdicts_of(run.project.releases.exclude(pk=release.pk).order_by("-pk"))
        if base := next((each.release for each in others if each.word == Word.READY), None):
            release.base_name, release.base_candidate, release.base_version = base.name, base.candidate, base.version
            release.save()
    earlier = run.project.runs.filter(release=run.release, candidate=run.candidate, shadow=False, pk__lt=run.pk)
    is_new_candidate = run.candidate != release.candidate and not earlier.exists()
    is_new_version = run.candidate == release.candidate and run.gate.version_id != release.version_id
    if is_new_candidate or is_new_version:
        Release.objects.filter(pk=release.pk).update(**build, updated_at=timezone.now())
