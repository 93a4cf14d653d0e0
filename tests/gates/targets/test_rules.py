import pytest

FLAKY = """
    tries = {}
    def handle(id, input):
        tries[input] = tries.get(input, 0) + 1
        say(id=id, decision=f"try {tries[input]}") if tries[input] > input else say(id=id, error="busy")
"""
ECHO = "def decide(function, input): return {'decision': 'ok', 'candidate': input}"


def test_only_errors_are_retried_and_only_so_often(bundle):
    bundle.command(FLAKY, retries=2)
    assert bundle.decisions(0, 3, 1, 2) == ["try 1", "busy", "try 2", "try 3"]
    assert sorted(bundle.notes("asked")) == list("011222333")


def test_nothing_is_retried_by_default(bundle):
    bundle.command(FLAKY)
    assert bundle.decisions(1) == ["busy"]


@pytest.mark.parametrize(
    ("candidate", "required", "usable"),
    [
        ("new", False, [True, False, True, True]),
        ("new", True, [True, False, False, False]),
        (None, False, [True, True, True, True]),
        (None, True, [True, True, False, False]),
    ],
)
def test_an_answer_must_come_from_the_candidate_of_the_run(bundle, candidate, required, usable):
    bundle.python(ECHO, requireCandidate=required)
    bundle.candidate = candidate
    assert [answer.error is None for answer in bundle.ask("new", "old", None, "")] == usable
