import math

import pytest

from tests.support.bundles import behavior, case, suite
from tests.support.judging import assess, problems


def stating(**fields):
    return behavior(suite("s", case("c", None, **fields)))


def checked(check, report):
    return assess(stating(checks=[{"path": "report.x", **check}]), report=report)


@pytest.mark.parametrize(("decision", "got"), [("Refund", '"Refund"'), ("refund ", '"refund "'), (None, "no decision")])
def test_the_decision_must_be_exactly_the_expected_one(decision, got):
    gate = stating(expected_decision="refund")
    assert assess(gate, "refund").status == "passed"
    assert assess(gate, decision).reasons == (f'expected decision "refund", got {got}',)


def test_a_recorded_decision_never_stands_in_for_the_live_one():
    outcome = assess(stating(expected_decision="refund", observed_decision="refund"), "keep")
    assert outcome.reasons == ('expected decision "refund", got "keep"',)


def test_a_case_fails_as_stale_when_only_its_recorded_decision_differs():
    [reason] = assess(stating(expected_decision="refund", observed_decision="keep"), "refund").reasons
    assert "stale" in reason


@pytest.mark.parametrize(
    ("report", "status"),
    [
        ({"refs": [{"deep": ["rule:7"]}]}, "passed"),
        ({"rule:7": True}, "failed"),
        ({"reply": "see rule:7"}, "failed"),
        ({"ref": "RULE:7"}, "failed"),
        ({}, "failed"),
    ],
)
def test_evidence_is_a_whole_string_value_of_the_report_and_never_the_decision(report, status):
    assert assess(stating(required_evidence=["rule:7"]), "rule:7", report).status == status


def test_every_fault_of_a_case_is_a_reason():
    gate = stating(expected_decision="a", required_evidence=["r1", "r2"], checks=[{"path": "report.n", "atMost": 1}])
    assert assess(gate, "b", {"n": 2, "ref": "r1"}).reasons == (
        'expected decision "a", got "b"',
        'missing evidence "r2"',
        "expected report.n to be at most 1, got 2",
    )


@pytest.mark.parametrize(
    ("check", "holds_for", "fails_for"),
    [
        ({"equals": 1}, [1, 1.0], [True, "1", 2, [1]]),
        ({"equals": True}, [True], [1, "true"]),
        ({"equals": False}, [False], [0, "", None]),
        ({"equals": None}, [None], [0, "", "null"]),
        ({"equals": []}, [[]], [{}, "", None]),
        ({"equals": {"a": [1]}}, [{"a": [1.0]}], [{"a": [True]}, {"a": [1], "b": 2}]),
        ({"contains": "ab"}, ["cabd", ["x", "ab"]], ["AB", ["cabd"], {"ab": 1}, 7]),
        ({"contains": 1}, [[1]], [[True], "1"]),
        ({"notContains": "ab"}, ["a b", "", [], ["cabd"]], ["cabd", ["ab"], {"k": "v"}, 7, None]),
        ({"matches": r"\d{3}"}, ["order 123 left", "\ud800 123"], ["12", 123, ["123"]]),
        ({"matches": r"\?"}, ["why?"], ["\ud800"]),
        ({"atLeast": 1}, [1, 1.5, 10**30], [0.99, True, "2", math.nan, math.inf]),
        ({"atMost": 0}, [0, -1], [0.01, False, "", math.nan, -math.inf]),
    ],
)
def test_an_operator_holds_only_for_the_values_that_it_names(check, holds_for, fails_for):
    assert [value for value in holds_for if checked(check, {"x": value}).status != "passed"] == []
    assert [value for value in fails_for if checked(check, {"x": value}).status != "failed"] == []
    assert "found nothing" in checked(check, {"other": 1}).reasons[0]


@pytest.mark.parametrize(
    "path",
    [
        "report.calls[*].nmae",
        "report.calls[].nmae",
        "report.calls[?kind == 'web'].name",
        "report.*.nmae",
        "report | calls[*].nmae",
        "[report.first, report.second]",
        "report.calls[*].[nmae]",
        "report.calls[5:]",
    ],
)
def test_a_projection_that_finds_nothing_fails_not_contains(path):
    [reason] = checked({"path": path, "notContains": "wipe"}, {"calls": [{"name": "wipe"}]}).reasons
    assert "found nothing" in reason


def test_a_projection_that_finds_something_is_checked():
    check = {"path": "report.calls[*].name", "notContains": "wipe"}
    assert checked(check, {"calls": [{"name": "read"}]}).status == "passed"
    assert checked(check, {"calls": [{"name": "wipe"}]}).status == "failed"


@pytest.mark.parametrize("path", ["length(report.x)", "ceil(report.x)", "nonesuch(report.x)", "report.x > 'a'"])
def test_a_path_that_cannot_be_followed_fails_its_case(path):
    assert checked({"path": path, "atLeast": 0}, {"x": math.inf}).status == "failed"


def test_no_pattern_can_hang_a_run():
    assert checked({"matches": "^(a+)+$"}, {"x": "a" * 100_000 + "!"}).status == "failed"


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({}, "exactly one of"),
        ({"atLeast": 1, "atMost": 2}, "exactly one of"),
        ({"contains": ""}, "holds for any text"),
        ({"matches": ""}, "holds for any text"),
        ({"notContains": None}, "would check nothing"),
        ({"matches": "(?=a)"}, "not an RE2 pattern"),
        ({"matches": "(\ud800"}, "matches"),
        ({"atLeast": True}, "must be a number"),
        ({"atMost": "5"}, "must be a number"),
        ({"equals": 1, "path": "report..x"}, "not a JMESPath"),
        ({"equals": 1, "path": "\ud800"}, "path"),
        ({"equals": 1, "path": " | ".join(["[@, @]"] * 60)}, "too many lists"),
        ({"notContain": "x"}, 'Did you mean "notContains"?'),
    ],
)
def test_a_check_that_could_not_do_its_job_is_invalid(check, message):
    [problem] = problems(g=stating(checks=[{"path": "report.x", **check}]))
    assert message in problem
    assert "cases[c].checks[0]" in problem
