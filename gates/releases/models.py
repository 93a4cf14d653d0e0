from typing import Self

from django.db import models
from django.urls import reverse
from django.utils import timezone

from egbe_site.organizations.models import Organization, Project
from gates.runs.models import MAX_RELEASE_LENGTH
from gates.runs.tallies import Build
from gates.suites.models import MAX_CANDIDATE_LENGTH, BundleVersion


class ReleaseQuerySet(models.QuerySet["Release"]):
    def of(self, organization: Organization) -> Self:
        releases = self.filter(project__organization=organization)
        return releases.select_related("project__organization", "version", "base_version").order_by("-pk")


class Release(models.Model):
    """A name, and the candidate that would ship under it now. Its verdict is worked out, never stored."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="releases")
    name = models.CharField(max_length=MAX_RELEASE_LENGTH)
    candidate = models.CharField(max_length=MAX_CANDIDATE_LENGTH)
    version = models.ForeignKey(BundleVersion, models.CASCADE, related_name="releases")
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now, help_text="When its candidate or version last changed.")

    base_name = models.CharField(max_length=MAX_RELEASE_LENGTH, blank=True)
    base_candidate = models.CharField(max_length=MAX_CANDIDATE_LENGTH, blank=True)
    base_version = models.ForeignKey(BundleVersion, models.RESTRICT, null=True, blank=True, related_name="+")

    objects = ReleaseQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="release_name_is_unique")]

    def __str__(self) -> str:
        return f"{self.project} {self.name}"

    def get_absolute_url(self) -> str:
        project = self.project
        return reverse("release", kwargs={"org": project.organization.slug, "project": project.slug, "name": self.name})

    @property
    def build(self) -> Build:
        return Build(self.version, self.candidate)

    @property
    def base(self) -> Build | None:
        """What the last release before this one was ready with. It is settled when this one begins."""
        return Build(self.base_version, self.base_candidate) if self.base_version else None
