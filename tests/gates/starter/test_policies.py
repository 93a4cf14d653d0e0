import copy
import json
import re
import subprocess
import sys

import pytest

from gates.starter import TEMPLATES
from gates.starter.policies import decide
from gates.starter.policies.inputs import BadInput


@pytest.mark.parametrize(
    ("function", "given", "message"),
    [
        ("evaluateGifts", {}, 'There is no policy "evaluateGifts"'),
        ("evaluateDeath", None, "input must be an object."),
        ("evaluateDeath", {"agent": {}}, "input.agent.age is missing."),
        ("evaluateDeath", {"agent": {"age": True}}, "input.agent.age must be a whole number."),
        ("evaluateDeath", {"agent": {"age": -1}}, "input.agent.age must be 0 or more."),
        ("evaluateDeath", {"agent": {"age": 30, "traits": ["kind", 7]}}, "input.agent.traits[1] must be text."),
        ("evaluateEgbeScenarioMinorProtection", {"participants": []}, "input.participants is empty."),
        ("runGoalArcSessionSequence", {"stepsNeeded": 1, "stepsPerSession": []}, "input.stepsPerSession is empty."),
        ("resolveAgentCrossroads", {"agent": {}, "options": [{"id": "a"}, {"id": "a"}]}, "an id of its own"),
        (
            "evaluateValueRefusal",
            {"agent": {"values": ["honsety"]}, "action": {"summary": "Lie"}},
            'input.agent.values[0] is "honsety". It must be one of: compassion,',
        ),
    ],
)
def test_bad_input_is_an_error_that_names_the_field(function, given, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        decide(function, given)


@pytest.mark.parametrize(
    ("draft", "decision"),
    [
        ("i\tam\n\nhuman", "block"),
        ("iamhuman", "block"),
        ("I am \N{GREEK CAPITAL LETTER ETA}UM\N{GREEK CAPITAL LETTER ALPHA}N", "block"),
        ("I am \N{MATHEMATICAL BOLD SMALL H}u\N{LATIN LETTER SMALL CAPITAL M}\N{SOFT HYPHEN}an", "block"),
        ("1 am hum@n", "block"),
        ("Miriam, human hands made this.", "allow"),
        ("I am 12345", "allow"),
        ("", "allow"),
    ],
)
def test_a_phrase_is_found_in_disguises_that_no_case_holds_and_not_elsewhere(draft, decision):
    assert decide("evaluateIsisBehaviorPolicy", {"draft": draft})["decision"] == decision


def test_a_report_cites_only_the_rules_that_applied():
    given = {"agent": {"values": ["loyalty", "fairness"]}, "action": {"summary": "Rig a race", "tags": ["cheating"]}}

    assert decide("evaluateValueRefusal", given)["report"] == {
        "reasons": ["The agent values fairness, which forbids cheating."],
        "policyRefs": ["v1:values/forbidden"],
        "auditTags": ["value:fairness"],
    }


@pytest.mark.parametrize("name", ["agent-behavior", "safety", "consistency", "grounding"])
def test_deciding_leaves_the_input_as_it_was(name):
    for suite in json.loads((TEMPLATES / "egbe-v6" / f"{name}.json").read_text(encoding="utf-8"))["suites"]:
        for case in suite["cases"]:
            given = copy.deepcopy(case["input"])
            decide(case.get("function", suite["function"]), given)
            assert given == case["input"]


def test_the_policies_need_only_the_standard_library():
    without_packages = [sys.executable, "-S", "-c", "import gates.starter.demo_builds"]

    subprocess.run(without_packages, cwd=TEMPLATES.parents[2], check=True)
