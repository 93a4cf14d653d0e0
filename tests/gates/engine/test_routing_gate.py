import json

import pytest

from tests.budgets.tiers.samples import route, routing_file
from tests.gates.engine.cost_bundles import context, evaluate, flaws, trials, write_bundle


def routing(*tiers, **changes):
    return routing_file(**{"rerunGates": ["behavior"], "tiers": list(tiers or routing_file()["tiers"])} | changes)


def first_disabled(tier):
    tier["candidates"][0]["enabled"] = False
    return tier


def test_each_route_is_the_smallest_model_that_meets_its_bar():
    report = evaluate("routing")

    assert report.ok
    assert report.figures["routes"] == {"clotho": "large", "lachesis": "medium", "atropos": "small"}


def test_size_is_the_order_of_the_models_and_a_disabled_candidate_is_passed_over():
    tier = first_disabled(route("clotho", 9_000, "medium", small=9_900, large=9_900, medium=9_000))

    assert evaluate("routing", routing=routing(tier)).ok


FAILING = {
    "larger than needed": routing(route("clotho", 9_000, "large", medium=9_000, large=9_900)),
    "qualityBps 8999 is below minimumQualityBps 9000": routing(
        route("clotho", 9_000, "small", small=8_999, large=9_000)
    ),
    "is disabled": routing(first_disabled(route("clotho", 9_000, "small", small=9_500, large=9_900))),
    "not among its candidates": routing(route("clotho", 9_000, "small", large=9_900)),
    "no enabled candidate": routing(route("clotho", 9_000, "large", large=8_999)),
    "rerunGates leaves out behavior gate behavior": routing(rerunGates=[]),
}


@pytest.mark.parametrize(("message", "document"), FAILING.items(), ids=list(FAILING))
def test_the_gate_fails_and_says_why(message, document):
    [problem] = evaluate("routing", routing=document).problems

    assert message in problem


def test_behavior_gates_refuse_to_run_while_routing_fails(egbe, tmp_path):
    write_bundle(tmp_path, routing=FAILING["larger than needed"])

    result = egbe("gate", "--only", "behavior", "--json", "-")

    assert result.returncode == 1
    assert "larger than needed" in json.loads(result.stdout)["gates"][0]["problems"][0]


def test_the_worst_case_prices_the_selected_model_even_where_it_is_too_large():
    tiers = [route(name, 1, "large", small=1, large=1) for name in ("clotho", "lachesis")]

    assert evaluate("cost", routing=routing(*tiers)).figures["worstCaseMicroUsdPerHour"] == 144_000_000


def test_a_selection_names_the_concrete_model():
    selections = context().bundle.gates["routing"].selections()

    assert selections == {"clotho": "large (large-2026-01)", "lachesis": "medium", "atropos": "small"}


INVALID = {
    'Unknown model "huge"': routing(route("clotho", 1, "huge", small=1)),
    'Unknown model "tiny"': routing(route("clotho", 1, "small", small=1, tiny=1)),
    'Unknown tier "oracle"': routing(route("oracle", 1, "small", small=1)),
    'Unknown gate "behaviour"': routing(rerunGates=["behaviour"]),
    'Duplicate tier "clotho"': routing(*[route("clotho", 1, "small", small=1)] * 2),
    'Duplicate model "small"': routing(models=routing_file()["models"] * 2),
}


@pytest.mark.parametrize(("message", "document"), INVALID.items(), ids=list(INVALID))
def test_a_dangling_or_repeated_name_makes_the_bundle_invalid(message, document):
    assert message in flaws(routing=document)


def test_prove_misroutes_each_tier_in_the_ways_that_its_models_allow():
    assert trials("routing") == {
        "clotho routed too low": True,
        "lachesis routed too low": True,
        "lachesis routed too high": True,
        "atropos one point under its bar": True,
        "atropos routed too high": True,
    }
