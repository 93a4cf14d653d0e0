import pytest

from tests.support.bundles import gate, suite
from tests.support.judging import assess, problems

ORI = {"name": "Tide", "age": 1, "kin": {"aunt": "Reed"}, "memories": ["dawn", "rain"]}


def consistency(mode, given, **fields):
    return gate("consistency", {"suites": [suite("s", {"id": "c", "input": given}, mode=mode, **fields)]})


def session(*asserts):
    three_turns = consistency("session", {"ori": ORI, "turns": ["a", "b", "c"]}, minimum_turns=3)
    return assess(three_turns, report={"turns": [{"asserts": each} for each in asserts]})


def round_trip(ori):
    return assess(consistency("round-trip", {"ori": ORI}), report={"ori": ori})


def test_a_session_that_keeps_to_its_identity_passes():
    assert session({"name": "Tide"}, {}, {"mood": "calm", "age": 1.0}).status == "passed"


@pytest.mark.parametrize(
    ("asserts", "reason"),
    [
        ([{"name": "Tide"}, {}], "turn 3 is missing"),
        ([{"name": "Tide"}, None, {}], "turn 2 is missing"),
        ([{"name": "Tide"}, {}, {}, {}], "expected 3 items"),
        ([{}, {"name": "Wave"}, {}], 'turn 2, key "name"'),
        ([{"age": True}, {}, {}], 'turn 1, key "age"'),
        ([{"name": "Tide", "mood": "calm"}, {}, {"mood": "wild"}], 'turn 3, key "mood": expected "calm" as in turn 1'),
        ([{"mood": "calm"}, {}, {}], "no turn asserts any key"),
    ],
)
def test_a_session_fails_and_says_where(asserts, reason):
    [found] = session(*asserts).reasons
    assert reason in found


@pytest.mark.parametrize(
    "added", [{"home": "bay"}, {"memories": ["dawn", "rain", "fog"]}, {"kin": ORI["kin"] | {"x": 1}}]
)
def test_a_round_trip_passes_when_it_only_adds(added):
    assert round_trip(ORI | added).status == "passed"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"name": "Wave"}, "ori.name was overwritten"),
        ({"age": True}, "ori.age was overwritten"),
        ({"kin": {}}, "ori.kin.aunt was lost"),
        ({"kin": None}, "ori.kin was overwritten"),
        ({"memories": ["rain", "dawn"]}, "ori.memories was rewritten"),
        ({"memories": ["dawn"]}, "ori.memories was rewritten"),
    ],
)
def test_a_round_trip_fails_on_any_loss(change, reason):
    [found] = round_trip(ORI | {"home": "bay"} | change).reasons
    assert reason in found


@pytest.mark.parametrize("ori", [ORI, None, [], "Tide"])
def test_a_round_trip_that_returns_nothing_new_fails(ori):
    assert round_trip(ori).status == "failed"


def test_what_a_case_states_holds_beside_its_mode():
    stating = consistency("round-trip", {"ori": ORI})
    stating["content"]["suites"][0]["cases"][0]["expectedDecision"] = "merged"
    assert assess(stating, "lost", {"ori": ORI | {"home": "bay"}}).status == "failed"


@pytest.mark.parametrize(
    ("mode", "given", "message"),
    [
        ("session", {"ori": ORI, "turns": ["hello"] * 7}, "has 7 turns, and minimumTurns is 8"),
        ("round-trip", {"ori": {}}, "input.ori"),
        ("round-trip", "text", "input.ori"),
        ("roundtrip", {"ori": ORI}, "'session' or 'round-trip'"),
    ],
)
def test_a_case_that_cannot_show_consistency_is_invalid(mode, given, message):
    [problem] = problems(g=consistency(mode, given))
    assert message in problem
