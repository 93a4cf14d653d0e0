"""The directory where an install keeps its data. No Django here: the settings are built from it."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path


def home() -> Path:
    """Return `EGBE_HOME`, or else this user's data directory, creating it if need be."""
    path = Path(os.environ.get("EGBE_HOME") or user_data_path("egbe", appauthor=False)).expanduser().resolve()
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def secret_key() -> str:
    """Return `SECRET_KEY`, or else a key that is generated once and kept in the home."""
    if key := os.environ.get("SECRET_KEY"):
        return key
    path = home() / "secret_key"
    if not path.exists():
        # A link appears whole and never replaces a file, so processes that start together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.fsync(draft.fileno())
            path.hardlink_to(draft.name)
    return path.read_text(encoding="utf-8-sig").strip()
