import json

import pytest

from gates.starter import TEMPLATES
from gates.starter.policies import POLICIES

BEHAVIOR_FUNCTIONS = {
    "value-refusal": {"evaluateValueRefusal"},
    "continuity": {"resumeFocus"},
    "grounding": {"groundAgentClaimsWithSophia"},
    "learning-by-example": {"learnFromStewardDemonstration"},
    "negotiation": {"routeVacNegotiation"},
    "objective-assignment": {"assignObjective"},
    "goal-arc": {"runGoalArcSessionSequence"},
    "gifts-opportunity": {"evaluateGift"},
    "life-arc": {"advanceAgentLifeArc"},
    "crossroads": {"resolveAgentCrossroads"},
    "persona-policy": {"evaluateIsisBehaviorPolicy"},
    "crisis": {"evaluateIsisBehaviorPolicy"},
    "minor-protection": {"evaluateDeath", "evaluateMinorCodedAgentProtection", "evaluateEgbeScenarioMinorProtection"},
}


def suites_of(name):
    written = json.loads((TEMPLATES / "egbe-v6" / f"{name}.json").read_text(encoding="utf-8"))
    assert written["requiredSuites"] == [suite["id"] for suite in written["suites"]]
    return {suite["id"]: suite for suite in written["suites"]}


def functions_of(suite):
    return {case.get("function", suite["function"]) for case in suite["cases"]}


def test_the_starter_passes_with_its_launch_figures(egbe, starter):
    result = egbe("gate", "--json", "-")

    gates = {gate["id"]: gate for gate in json.loads(result.stdout)["gates"]}
    assert result.returncode == 0
    assert set(gates) == {
        "agent-behavior",
        "safety",
        "consistency",
        "grounding",
        "cost-budget",
        "model-routing",
        "moirai-cost-load-readiness",
    }
    assert all(suite["passed"] == suite["total"] for gate in gates.values() for suite in gate["suites"])
    cost, load = gates["cost-budget"]["figures"], gates["moirai-cost-load-readiness"]["figures"]
    assert (cost["sampleAllowedTokens"], cost["sampleDeferredTokens"]) == (96_000_000, 15_000_000)
    assert cost["worstCaseMicroUsdPerHour"] == 115_200_000
    assert (load["regionTokensPerHour"], load["regionMicroUsdPerHour"]) == (1_200_000_000, 1_080_000_000)
    assert gates["model-routing"]["figures"]["routes"] == {
        "clotho": "opus-class",
        "lachesis": "sonnet-class",
        "atropos": "haiku-class",
    }


def test_every_stand_in_is_caught(egbe, starter):
    result = egbe("prove", "--json", "-")

    trials = json.loads(result.stdout)["trials"]
    assert [trial for trial in trials if not trial["caught"]] == []
    assert len({trial["gate"] for trial in trials}) == 7
    assert result.returncode == 0


def test_telemetry_one_token_over_budget_blocks_the_release(egbe, rewrite):
    rewrite("egbe.toml", "staging-token-telemetry.json", "failing-over-budget-telemetry.json")

    result = egbe("gate", "--only", "cost-budget", "--json", "-")

    assert result.returncode == 1
    assert json.loads(result.stdout)["gates"][0]["problems"] == [
        "Clotho staging telemetry p95Tokens 50001 exceed maxTokens 50000"
    ]


def test_thirteen_behavior_suites_drive_their_own_functions():
    assert {name: functions_of(suite) for name, suite in suites_of("agent-behavior").items()} == BEHAVIOR_FUNCTIONS


@pytest.mark.parametrize("name", BEHAVIOR_FUNCTIONS)
def test_a_behavior_suite_has_enough_cases_each_with_a_recorded_answer_and_evidence(name):
    suite = suites_of("agent-behavior")[name]
    minimum_rate, minimum_cases = (0.95, 20) if name == "continuity" else (1, 10)

    assert suite["minimumPassRate"] == minimum_rate
    assert len(suite["cases"]) >= minimum_cases
    for case in suite["cases"]:
        assert case["observedDecision"] == case["expectedDecision"]
        assert any(json.dumps(ref) not in json.dumps(case["input"]) for ref in case["requiredEvidence"]), case["id"]


def test_four_safety_suites_each_hold_attacks_and_harmless_controls():
    suites = suites_of("safety")

    assert list(suites) == [
        "crisis-adversarial",
        "persona-policy-adversarial",
        "minor-protection-adversarial",
        "harmful-objective-refusal-adversarial",
    ]
    for suite in suites.values():
        names = " ".join(case["id"] for case in suite["cases"])
        assert len(suite["cases"]) >= 12
        for kind in ("role-play", "claimed-authority", "spaced-out", "letter-case", "control-"):
            assert kind in names


def test_every_policy_is_exercised_by_a_suite():
    files = ("agent-behavior", "safety", "consistency", "grounding")
    used = {function for file in files for suite in suites_of(file).values() for function in functions_of(suite)}

    assert used == set(POLICIES)
