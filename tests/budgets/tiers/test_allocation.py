import pytest
from hypothesis import given
from hypothesis import strategies as st

from budgets.tiers.allocation import Request, allocate
from budgets.tiers.token_budgets import TokenBudgets
from tests.budgets.tiers.samples import budget_file

CAP = 120_001
BUDGETS = TokenBudgets.model_validate(budget_file(soloWorldCap={"maxTokens": CAP}))
CAPPED_TIERS = ["clotho", "lachesis", "atropos"]

paces = st.integers(1, 10_000)
requests = st.lists(
    st.builds(Request, st.just("r"), st.sampled_from([*CAPPED_TIERS, "vac"]), st.integers(0, 70_000)), max_size=12
)


def on_the_cap(allocation):
    return [grant for grant in allocation.grants if grant.request.tier in CAPPED_TIERS]


@given(requests, paces, st.integers(0, 150_000))
def test_a_world_gets_what_it_asks_for_up_to_what_is_left_of_its_cap(asked, pace, used):
    grants = on_the_cap(allocate(BUDGETS, asked, pace=pace, used_tokens=used))

    left = max(CAP * pace // 10_000 - used, 0)
    assert sum(grant.allowed_tokens for grant in grants) == min(left, sum(grant.tier_capped_tokens for grant in grants))


@given(requests, paces)
def test_nothing_is_served_while_a_higher_tier_or_an_earlier_request_waits(asked, pace):
    grants = on_the_cap(allocate(BUDGETS, asked, pace=pace))

    queue = sorted(grants, key=lambda grant: CAPPED_TIERS.index(grant.request.tier))
    for position, grant in enumerate(queue):
        assert not (grant.deferred_tokens and any(later.allowed_tokens for later in queue[position + 1 :]))


@given(requests, paces, paces)
def test_a_lower_pace_never_allows_any_request_more(asked, one, other):
    slow, fast = (allocate(BUDGETS, asked, pace=pace).grants for pace in sorted([one, other]))

    assert all(a.allowed_tokens <= b.allowed_tokens for a, b in zip(slow, fast, strict=True))


@given(st.sampled_from(CAPPED_TIERS), st.integers(0, 70_000), st.integers(0, 30), paces)
def test_one_request_of_many_units_equals_that_many_requests(tier, tokens, units, pace):
    together = allocate(BUDGETS, [Request("all", tier, tokens, units)], pace=pace)
    apart = allocate(BUDGETS, [Request("one", tier, tokens)] * units, pace=pace)

    assert (together.allowed_tokens, together.deferred_tokens) == (apart.allowed_tokens, apart.deferred_tokens)


def test_requests_are_clamped_then_served_by_priority_and_answered_in_input_order():
    asked = [Request("a", "lachesis", 9_000), Request("b", "vac", 2_500), Request("c", "clotho", 50_001)]

    allocation = allocate(BUDGETS, asked, used_tokens=CAP - 54_000)

    assert [
        (g.request.id, g.allowed_tokens, g.deferred_tokens, g.over_tier_budget, g.blocked_by_solo_world_cap)
        for g in allocation.grants
    ] == [("a", 4_000, 5_000, False, True), ("b", 2_000, 0, True, False), ("c", 50_000, 0, True, False)]


@pytest.mark.parametrize("pace", [0, -1, 10_001])
def test_a_pace_can_only_lower_the_cap(pace):
    with pytest.raises(ValueError, match="from 1 to 10000"):
        allocate(BUDGETS, [], pace=pace)
