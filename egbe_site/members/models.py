from datetime import datetime, timedelta

from django.db import models
from django.utils import timezone

from egbe_site.organizations.models import Membership, Organization, User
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


class Identity(models.Model):
    """Who an account is at an OpenID Connect provider. A provider may give an address out again, but not a subject."""

    user = models.ForeignKey(User, models.CASCADE, related_name="identities", db_index=False)
    issuer = models.TextField()
    subject = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["issuer", "subject"], name="identity_opens_one_account"),
            models.UniqueConstraint(fields=["user", "issuer"], name="account_has_one_identity"),
        ]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"


class SetupLink(models.Model):
    """Lets whoever can read the server's terminal create the first organization and its admin."""

    token_hash = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField(default=link_expiry)

    def __str__(self) -> str:
        return f"Set-up link {self.pk}"
