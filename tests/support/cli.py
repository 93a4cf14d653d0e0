"""Runs the real `egbe` command."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

EGBE = Path(sys.executable).with_name("egbe")
SERVER_VARIABLES = ("EGBE_", "DJANGO_", "CELERY_", "DATABASE_URL", "REDIS_URL", "SECRET_KEY", "DEBUG")
TERMINAL_AND_CI_VARIABLES = ("GITHUB_", "GITLAB_", "FORCE_COLOR", "COLUMNS", "PYTHONDONTWRITEBYTECODE")


def environment(**variables):
    """This process's environment as a newcomer would have it, plus `variables`."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(SERVER_VARIABLES + TERMINAL_AND_CI_VARIABLES)
    }
    return inherited | {name: str(value) for name, value in variables.items()}


def run_egbe(*args, env=None, cwd=None, timeout=180, program=EGBE):
    result = subprocess.run(
        [program, *map(str, args)],
        env=environment(**env or {}),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
    )
    assert "Traceback (most recent call last)" not in result.stderr, result.stderr
    return result


@pytest.fixture
def egbe(tmp_path, tmp_path_factory):
    """`egbe("gate", env={...}, cwd=...)` gives a CompletedProcess, and fails the test on a traceback.

    It runs in `tmp_path` unless told otherwise, with an EGBE_HOME of its own.
    """
    home = tmp_path_factory.mktemp("home")

    def run(*args, env=None, cwd=tmp_path, **options):
        return run_egbe(*args, env={"EGBE_HOME": home, **(env or {})}, cwd=cwd, **options)

    return run
