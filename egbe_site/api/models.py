from django.db import models

from egbe_site.organizations.models import Organization


class IdempotentRequest(models.Model):
    """The answer that an `Idempotency-Key` got. It is written in the transaction of the work that it reports."""

    organization = models.ForeignKey(Organization, models.CASCADE, related_name="+")
    key = models.CharField(max_length=255)
    fingerprint = models.CharField(max_length=64)
    status = models.PositiveSmallIntegerField(default=0)
    body = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "key"], name="idempotency_key_is_unique")]

    def __str__(self) -> str:
        return self.key
