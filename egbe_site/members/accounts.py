"""Fits django-allauth to an install that nobody joins uninvited."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def get_reset_password_from_key_url(self, key: str) -> str:
        user_id, _, token = key.partition("-")
        path = reverse("account_reset_password_from_key", kwargs={"uidb36": user_id, "key": token})
        return f"{settings.PUBLIC_URL}{path}"

    def format_email_subject(self, subject: str) -> str:
        return f"[Egbe Gates] {subject}"

    def _get_login_attempts_cache_key(self, request: HttpRequest, **credentials: Any) -> str:
        """Count by account alone. allauth counts by Host header too, which the client chooses."""
        return str(credentials.get("email", "")).lower()
