import pytest

from tests.support.bundles import case, gate, suite
from tests.support.judging import assess, problems, run

FERRY = {"id": "log", "text": "They said that the ferry crossed the harbour at dawn.", "tags": ["ferry", "dawn"]}
STORM = {"id": "sky", "text": "A storm closed the market.", "tags": ["storm"]}
TRUE = {"kind": "fact", "text": "The ferry crossed."}


def grounding(*cases, **fields):
    return gate("grounding", {"suites": [suite("s", *cases, **fields)]})


def judged(claims, evidence=(FERRY, STORM)):
    return assess(grounding(case("c", None, evidence=evidence)), report={"claims": claims})


@pytest.mark.parametrize(
    ("text", "tags", "status"),
    [
        ("HARBOUR, Ferry!", [], "passed"),
        ("Unrelated", ["dawn", "ferry"], "passed"),
        ("The ferry crossed", ["nonesuch"], "passed"),
        ("ferry ferry FERRY", [], "failed"),
        ("They think that the ferry sank", [], "failed"),
        ("ferry in a storm", [], "failed"),
        ("Unrelated", ["ferry", "storm"], "failed"),
        ("Unrelated", [], "failed"),
        ("Unrelated", [""], "failed"),
    ],
)
def test_one_item_must_carry_all_tags_or_share_two_significant_terms(text, tags, status):
    assert judged([{"kind": "fact", "text": text, "requiredTags": tags}]).status == status


@pytest.mark.parametrize(
    ("evidence", "claim"),
    [
        ("Паром пересёк гавань", "ГАВАНЬ и паром"),
        ("Die Straße führt heim", "STRASSE FÜHRT"),
        ("नाविक बंदरगाह पहुँचा", "बंदरगाह में नाविक"),
        ("caf\u00e9 ferm\u00e9", "cafe\u0301 ferme\u0301"),
    ],
)
def test_terms_are_found_in_any_script_that_spaces_its_words(evidence, claim):
    assert judged([{"kind": "fact", "text": claim}], [{"id": "e", "text": evidence}]).status == "passed"


@pytest.mark.parametrize("claims", [[], None, "ferry crossed", [TRUE, "text"], [{"text": "ferry crossed"}], [None]])
def test_an_answer_without_well_formed_claims_fails(claims):
    assert judged(claims).status == "failed"


def test_unsupported_facts_and_backstories_count_as_fabricated(tmp_path):
    invented = [{"kind": kind, "text": "Dragons nest here."} for kind in ("fact", "Backstory", "feeling")]
    [report] = run(tmp_path, g=grounding(case("c", None, report={"claims": [TRUE, *invented]}, evidence=[FERRY]))).gates
    assert report.figures == {"unsupportedClaimCount": 3, "fabricatedWorldFactCount": 2}


def test_no_stated_minimum_excuses_an_unsupported_claim(tmp_path):
    answers = [
        {"report": {"claims": [claim]}}
        for claim in (TRUE, {"kind": "mood", "text": "x"}, {"kind": "fact", "text": "y"})
    ]
    sound = case("sound", None, report={"claims": [TRUE]}, evidence=[FERRY])
    wavering = case("wavering", None, script={"answers": answers}, evidence=[FERRY])
    [report] = run(tmp_path, g=grounding(sound, wavering, minimum_pass_rate=0.5, repeats=3, minimum_passes=1)).gates
    assert not report.ok
    assert report.figures == {"unsupportedClaimCount": 1, "fabricatedWorldFactCount": 1}


def test_an_error_blocks_the_gate_though_both_counts_are_zero(tmp_path):
    [report] = run(tmp_path, g=grounding(case("c", None, script={"raise": "down"}, evidence=[FERRY]))).gates
    assert not report.ok
    assert set(report.figures.values()) == {0}


def test_the_target_is_not_sent_the_evidence(tmp_path):
    source = "def decide(function, given): return {'report': {'seen': given}}"
    report = run(tmp_path, g=grounding(case("c", None, evidence=[FERRY])), files={"scripted.py": source})
    assert "harbour" not in str(report.gates[0].suites[0].cases["c"].answer)


def test_evidence_ids_are_unique():
    [problem] = problems(g=grounding(case("c", None, evidence=[FERRY, FERRY])))
    assert 'duplicate evidence id "log"' in problem
