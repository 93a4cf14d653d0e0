"""Secrets that are handed out once and kept only as a hash."""

import hashlib
import secrets


def new_token() -> str:
    return secrets.token_hex(24)


def hash_token(token: str) -> str:
    """A token is too random to guess, so a fast hash without salt is enough, and can be looked up."""
    return hashlib.sha256(token.encode()).hexdigest()
