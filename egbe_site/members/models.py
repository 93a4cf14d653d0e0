from datetime import datetime, timedelta

from django.db import models
from django.utils import timezone

from egbe_site.organizations.models import Membership, Organization
from egbe_site.organizations.roles import Role

LINK_LIFETIME = timedelta(days=7)


def link_expiry() -> datetime:
    return timezone.now() + LINK_LIFETIME


class Invitation(models.Model):
    """An open offer of a role to one email address. Accepting or withdrawing it deletes it."""

    organization = models.ForeignKey(Organization, models.CASCADE, related_name="invitations")
    email = models.EmailField()
    role = models.CharField(max_length=20, choices=Role)
    invited_by = models.ForeignKey(Membership, models.CASCADE, null=True, related_name="invitations")
    token_hash = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(default=link_expiry)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "email"], name="invitation_is_unique")]

    def __str__(self) -> str:
        return self.email


class SetupLink(models.Model):
    """Lets whoever can read the server's terminal create the first organization and its admin."""

    token_hash = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField(default=link_expiry)

    def __str__(self) -> str:
        return f"Set-up link {self.pk}"
