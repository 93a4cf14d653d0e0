import json

import pytest

from egbe_site.formats.limits import MAX_ANSWER_BYTES
from gates.targets.answers import read_answer
from gates.targets.protocol import Answer


def nested(levels):
    return {"report": json.loads('{"a":' * (levels - 1) + "1" + "}" * (levels - 1))}


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (["approve"], "must be an object, not a list"),
        ({"decision": True}, "decision must be a string, not a boolean"),
        ({"decision": "approve", "report": []}, "report must be an object, not a list"),
        ({"decision": "approve", "candidate": 7}, "candidate must be a string, not a number"),
        ({"result": "approve", "decision": None}, "neither a decision nor a report. Its keys: result, decision"),
        ({"decision": "approve", "error": "no model"}, "no model"),
        ({"decision": "approve", "error": ""}, "no message"),
        ({"error": {"code": 429}}, '{"code": 429}'),
        ({"decision": "x" * MAX_ANSWER_BYTES}, "larger than 1 MB"),
        (nested(101), "100 levels"),
    ],
)
def test_nonsense_is_an_error_with_its_cause(raw, cause):
    answer = read_answer(raw)
    assert cause in answer.error
    assert answer.decision is None


def test_either_a_decision_or_a_report_is_enough():
    assert read_answer({"decision": "approve", "report": None, "error": None}) == Answer(decision="approve")
    assert read_answer(nested(100)) == Answer(report=nested(100)["report"])


def test_size_does_not_depend_on_how_the_text_was_escaped():
    raw = {"decision": "é" * 400_000}
    assert read_answer(raw, wire_bytes=len(json.dumps(raw))).error is None
