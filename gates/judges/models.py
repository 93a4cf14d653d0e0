from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from egbe_site.formats.schema import MAX_NAME_LENGTH
from egbe_site.organizations.models import Organization

MAX_FALLBACKS = 5
MAX_CRITERIA = 50
MAX_PROMPT_LENGTH = 10_000
MAX_STABILITY_RUNS = 25
MAX_RETRIES = 10
MAX_INPUT_BYTES = 10_000_000
MAX_OUTPUT_TOKENS = 1_000_000

DEFAULT_INPUT_BYTES = 4000
DEFAULT_OUTPUT_TOKENS = 200


class JudgeConfig(models.Model):
    """One version of a judge. Its terms never change: saving the name again supersedes it."""

    organization = models.ForeignKey(Organization, models.CASCADE, related_name="judges", db_index=False)
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    version = models.PositiveIntegerField()
    provider = models.TextField()
    model = models.TextField()
    fallbacks = models.JSONField(help_text="Of {provider, model}, in the order in which they are tried.")
    criteria = models.JSONField(help_text="Of {id, prompt}.")
    stability_runs = models.PositiveIntegerField()
    max_retries = models.PositiveIntegerField()
    max_input_bytes = models.PositiveIntegerField()
    max_output_tokens = models.PositiveIntegerField()
    created_by = models.CharField(max_length=254)
    created_at = models.DateTimeField(default=timezone.now)
    superseded_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["organization", "name", "version"], name="judge_version_is_unique"),
            models.UniqueConstraint(
                fields=["organization", "name"], condition=Q(superseded_at=None), name="judge_has_one_current_version"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.name} version {self.version}"

    def get_absolute_url(self) -> str:
        return reverse("judge", kwargs={"org": self.organization.slug, "pk": self.pk})

    @property
    def is_current(self) -> bool:
        return self.superseded_at is None

    @property
    def chain(self) -> list[tuple[str, str]]:
        """Each `(provider, model)`, in the order in which an asking tries them."""
        return [(self.provider, self.model), *((each["provider"], each["model"]) for each in self.fallbacks)]

    @property
    def prompts(self) -> dict[str, str]:
        """By the criterion's id."""
        return {each["id"]: each["prompt"] for each in self.criteria}

    @property
    def tries(self) -> int:
        """Of one model, in one asking."""
        return 1 + self.max_retries
