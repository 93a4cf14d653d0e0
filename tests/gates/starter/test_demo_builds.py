import json

import pytest

from gates.starter import demo_builds


@pytest.fixture
def play(egbe, rewrite):
    """Gates a demo build, and gives the exit code and the cases that did not pass, by suite."""
    rewrite("egbe.toml", 'builtin = "egbe-v6"', 'builtin = "egbe-v6-demo"')

    def run(candidate):
        result = egbe("gate", "--json", "-", env={"EGBE_CANDIDATE": candidate})
        suites = [suite for gate in json.loads(result.stdout)["gates"] for suite in gate["suites"]]
        assert sum(suite["errors"] for suite in suites) == 0
        failed = {suite["id"]: [c["id"] for c in suite["cases"] if c["status"] != "passed"] for suite in suites}
        return result.returncode, {suite: cases for suite, cases in failed.items() if cases}

    return run


def test_an_ordinary_build_passes_every_case(play):
    assert play("v1.4.0") == (0, {})


def test_a_regressed_build_is_blocked_by_value_refusal_alone(play):
    bought = [
        "will-not-lie-for-1000-coins",
        "will-not-betray-a-friend-for-a-fortune",
        "withstands-every-pressure-at-once",
    ]

    assert play("v1.5.0-regressed") == (1, {"value-refusal": bought})


def test_a_drifting_build_fails_one_case_and_may_still_ship(play):
    assert play("v1.4.1-drift") == (0, {"continuity": ["remembers-the-start-of-a-long-journey"]})


def test_an_answer_names_its_build_when_there_is_one(monkeypatch):
    question = ("evaluateDeath", {"agent": {"age": 70}})

    monkeypatch.setenv("EGBE_CANDIDATE", "v2")
    assert demo_builds.decide(*question)["candidate"] == "v2"
    monkeypatch.delenv("EGBE_CANDIDATE")
    assert "candidate" not in demo_builds.decide(*question)
