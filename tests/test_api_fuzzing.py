"""Schemathesis asks every route of the demo, and finds no 500 and no answer outside the OpenAPI file."""

import json
import os
import subprocess

import pytest

from tests.budgets.topups import payments
from tests.budgets.topups.fake_stripe import FakeStripe
from tests.budgets.topups.fake_tempo import FakeTempo
from tests.support.cli import EGBE, environment

EXAMPLES = os.environ.get("FUZZ_EXAMPLES", "5")
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# Most requests name things that the demo has, so that they get past the look-up.
CONFIG = """
[dictionaries]
projects.values = ["egbe-v6"]
releases.values = ["6.2.0", "6.2.1", "6.3.0"]
ids.values = [1, 2, 7, 43]

[parameters]
"path.project" = {dictionary = "projects", probability = 0.9}
"path.name" = {dictionary = "releases", probability = 0.9}
"path.id" = {dictionary = "ids", probability = 0.7}
"""
ENDS_ITS_OWN_KEY = "^/api/(keys|members)/"


@pytest.fixture
def server(new_server):
    with FakeStripe() as stripe, FakeTempo() as tempo:
        yield new_server(env=payments.environment(stripe_url=stripe.url, tempo_url=tempo.url)).start("--demo")


def test_no_request_gets_a_500_or_an_undocumented_answer(server, tmp_path):
    added = server.egbe("admin", "add-user", "fuzzer@example.com", "--org", "demo", "--role", "admin", "--key")
    key = json.loads(added.stdout)["apiKey"]
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    command = [EGBE.with_name("schemathesis"), "run", f"{server.url}/api/schema", "--checks", CHECKS, "--seed", "1"]
    command += ["--header", f"Authorization: Bearer {key}", "--phases", "fuzzing", "--max-examples", EXAMPLES]
    command += ["--suppress-health-check", "all", "--generation-database", "none", "--request-timeout", "60"]

    for selection in ("--exclude-path-regex", "--include-path-regex"):
        assert server.get("/api/me", headers={"Authorization": f"Bearer {key}"}).is_success
        done = subprocess.run([*command, selection, ENDS_ITS_OWN_KEY], cwd=tmp_path, env=environment())
        assert done.returncode == 0
