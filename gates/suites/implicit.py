"""Bundle versions that nobody wrote. They let a team upload a tool's results before it has a bundle."""

from collections.abc import Collection

from egbe_site.formats.schema import FileSchema
from egbe_site.organizations.access import Actor
from egbe_site.organizations.models import Project
from gates.engine.fingerprints import digest
from gates.engine.kind import Bundle
from gates.engine.kinds.results import ResultsGate, ResultsOptions
from gates.suites.models import BundleVersion
from gates.suites.services import lock_project, store_version


def implicit_version(actor: Actor, project: Project, gate_names: Collection[str]) -> BundleVersion:
    """The version of just these results gates, in each of which every result must pass."""
    names = sorted(gate_names)
    content = digest(["implicit", names])
    versions = project.versions.filter(digest=content)
    if version := versions.first():
        return version
    lock_project(actor.organization, project.slug)
    gates = {name: ResultsGate(name, ResultsOptions(kind=ResultsGate.kind, file=name), FileSchema()) for name in names}
    return versions.first() or store_version(actor, project, Bundle(project.slug, {}, gates), content, implicit=True)
