"""What a tool is, and what the tools of one reply have found."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from django.urls import reverse
from pydantic import BaseModel, ConfigDict, Field

from egbe_site.errors import NotFound
from egbe_site.formats.schema import suggestion
from egbe_site.organizations.access import Actor
from egbe_site.organizations.models import Project
from gates.copilot.models import Proposal
from gates.runs.models import Run

REASON_LENGTH = 400  # In a list, so that one case cannot crowd out the others.

Id = Annotated[int, Field(ge=0, lt=2**63)]


@dataclass
class Findings:
    pages: dict[str, str] = field(default_factory=dict)  # Titles by path: all that the answer may link to.
    lookups: list[dict[str, str]] = field(default_factory=list)
    proposal: Proposal | None = None  # Saved only with the answer.
    has_read: bool = False

    def link(self, title: object, path: str) -> str:
        """Only code names a page. An address in the text of a case never becomes a link."""
        self.pages[path] = str(title)
        return path

    def looked_at(self, title: object, path: str) -> str:
        if (lookup := {"title": str(title), "path": path}) not in self.lookups:
            self.lookups.append(lookup)
        return self.link(title, path)


class Tool(BaseModel):
    """Its fields are its arguments, and its docstring is what the model is told. It changes nothing."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, extra="forbid")

    def use(self, actor: Actor, findings: Findings) -> Any:
        """Return JSON values with what matters most first, because the end may be trimmed."""
        raise NotImplementedError


def page(actor: Actor, url_name: str, **kwargs: object) -> str:
    return reverse(url_name, kwargs={"org": actor.organization.slug, **kwargs})


def find_run(actor: Actor, run_id: int) -> Run:
    run = Run.objects.of(actor.organization).filter(pk=run_id).first()
    if run is None:
        raise NotFound(f"There is no run {run_id}.")
    return run


def named_project(actor: Actor, slug: str) -> Project:
    projects = {project.slug: project for project in actor.organization.projects.all()}
    if slug not in projects:
        raise NotFound(f'There is no project "{slug}". {suggestion(slug, projects)}')
    return projects[slug]
