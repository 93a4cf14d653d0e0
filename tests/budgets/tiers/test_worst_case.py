import pytest

from budgets.tiers.routing import RoutingPolicy, estimate
from budgets.tiers.token_budgets import TokenBudgets
from budgets.tiers.worst_case import worst_case
from tests.budgets.tiers.samples import BUDGETS, ROUTING, budget_file, routing_file

POPULATION = BUDGETS.worst_case.population


@pytest.mark.parametrize(
    ("pace", "allowed", "deferred", "micro_usd"),
    [
        (10_000, [72_000_000, 24_000_000, 0], 15_000_000, 115_200_000),
        (8_000, [72_000_000, 4_800_000, 0], 34_200_000, 109_440_000),
        (5_000, [48_000_000, 0, 0], 63_000_000, 72_000_000),
    ],
)
def test_a_lower_pace_defers_the_lowest_tiers_first(pace, allowed, deferred, micro_usd):
    figures = worst_case(BUDGETS, POPULATION, ROUTING, pace=pace).figures()

    assert [tier["allowedTokens"] for tier in figures["tiers"]] == allowed
    assert figures["effectiveCapTokens"] == figures["sampleAllowedTokens"] == sum(allowed)
    assert (figures["sampleDeferredTokens"], figures["worstCaseMicroUsdPerHour"]) == (deferred, micro_usd)


def test_the_bill_is_flat_past_the_cap_however_many_agents_there_are():
    figures = worst_case(BUDGETS, POPULATION | {"atropos": 10**15}, ROUTING).figures()

    assert (figures["worstCaseMicroUsdPerHour"], figures["sampleDeferredTokens"]) == (115_200_000, 15_000 * 10**15)


def test_without_a_cap_nothing_is_deferred():
    figures = worst_case(TokenBudgets.model_validate(budget_file(soloWorldCap=None)), POPULATION, None).figures()

    assert figures["effectiveCapTokens"] is None
    assert (figures["sampleAllowedTokens"], figures["sampleDeferredTokens"]) == (111_000_000, 0)


def test_a_tier_without_a_route_is_unpriced_and_so_is_the_total():
    routing = RoutingPolicy.model_validate(routing_file(tiers=routing_file()["tiers"][:1]))

    figures = worst_case(BUDGETS, POPULATION, routing).figures()

    assert [tier["microUsd"] for tier in figures["tiers"]] == [108_000_000, None, None]
    assert (figures["worstCaseMicroUsdPerHour"], figures["unpricedTiers"]) == (None, ["lachesis"])


def test_an_estimate_rounds_up():
    assert estimate({"atropos": 1}, ROUTING).total == 1
