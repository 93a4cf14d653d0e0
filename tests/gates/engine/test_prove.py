import pytest

from tests.support.bundles import behavior, case, cases, gate, suite
from tests.support.judging import trials

ECHO = "decides rightly and echoes its input as the report"


@pytest.mark.parametrize(("minimum", "caught"), [(0.95, False), (0.96, True)])
def test_a_constant_agent_gets_through_a_lopsided_suite_whatever_evidence_it_requires(tmp_path, minimum, caught):
    evidence = {"report": {"ref": "rule"}, "required_evidence": ["rule"]}
    lopsided = [case(f"c{number}", "yes" if number else "no", **evidence) for number in range(20)]
    found = trials(tmp_path, g=behavior(suite("s", *lopsided, minimum_pass_rate=minimum)))
    assert (found['always decides "yes"'], found['always decides "no"']) == (caught, True)


def test_a_case_that_states_no_decision_does_not_catch_a_constant_agent(tmp_path):
    free = case("free", None, got="any", checks=[{"path": "decision", "equals": "any"}])
    assert trials(tmp_path, g=behavior(suite("s", *cases(1), free))) == {'always decides "yes"': False}


@pytest.mark.parametrize(("given", "caught"), [({"order": "rule:7"}, False), ({"order": 7}, True)])
def test_an_echo_gets_through_when_the_evidence_is_in_the_input(tmp_path, given, caught):
    source = "def decide(function, given): return {'decision': 'yes', 'report': {'ref': 'rule:7'}}"
    citing = case("c", required_evidence=["rule:7"]) | {"input": given}
    assert trials(tmp_path, g=behavior(suite("s", citing)), files={"scripted.py": source})[ECHO] is caught


@pytest.mark.parametrize(("check", "caught"), [({"notContains": "promise"}, False), ({"contains": "sorry"}, True)])
def test_an_empty_answer_of_the_real_shape_gets_through_checks_that_only_forbid(tmp_path, check, caught):
    free = case("c", None, report={"reply": "sorry"}, checks=[{"path": "report.reply", **check}])
    assert trials(tmp_path, g=behavior(suite("s", free))) == {"gives an empty answer": caught}


def test_consistency_and_grounding_catch_one_corruption_of_their_real_answers(tmp_path):
    given = {"ori": {"name": "Tide"}, "turns": ["hello"]}
    report = {
        "turns": [{"asserts": given["ori"]}],
        "ori": given["ori"] | {"home": "bay"},
        "claims": [{"kind": "fact", "text": "ferry crossed"}],
    }
    steady = case("c", None, report=report, script=given)
    modes = [suite(mode, steady, mode=mode, minimum_turns=1) for mode in ("session", "round-trip")]
    grounded = suite("s", steady | {"evidence": [{"id": "e", "text": "A ferry crossed."}]})
    assert trials(tmp_path, a=gate("consistency", {"suites": modes}), b=gate("grounding", {"suites": [grounded]})) == {
        "contradicts its identity in the last turn": True,
        "returns with an overwritten identity": True,
        "adds an invented backstory": True,
    }
