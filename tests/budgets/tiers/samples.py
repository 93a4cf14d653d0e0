"""Budgets, routes and telemetry for a world with three thinking tiers and a parser. Every figure is made up."""

from budgets.tiers.routing import RoutingPolicy
from budgets.tiers.token_budgets import TokenBudgets


def tier(tier_id, max_tokens, per, **more):
    return {"id": tier_id, "label": tier_id.title(), "maxTokens": max_tokens, "per": per, **more}


def budget_file(**changes):
    return {
        "tiers": [
            tier("clotho", 50_000, "agent-minute", unitsPerRealHour=60, maxAgents=24, cause="live-planning"),
            tier("lachesis", 10_000, "call", unitsPerRealHour=6, maxAgents=400),
            tier("atropos", 15_000, "agent-game-day", unitsPerRealHour=1),
            tier("vac", 2_000, "call"),
        ],
        "soloWorldCap": {"maxTokens": 96_000_000},
        "worstCase": {
            "population": {"clotho": 24, "lachesis": 400, "atropos": 1_000},
            "sampleAllowedTokens": 96_000_000,
            "sampleDeferredTokens": 15_000_000,
        },
    } | changes


def route(tier_id, bar, selected, **qualities):
    return {
        "tier": tier_id,
        "qualityBar": f"{tier_id}-bar",
        "minimumQualityBps": bar,
        "selected": selected,
        "candidates": [{"model": model, "qualityBps": quality} for model, quality in qualities.items()],
    }


def routing_file(**changes):
    return {
        "models": [
            {"id": "small", "microUsdPer1kTokens": 75},
            {"id": "medium", "microUsdPer1kTokens": 300},
            {"id": "large", "microUsdPer1kTokens": 1_500, "modelRef": "large-2026-01"},
        ],
        "tiers": [
            route("clotho", 9_500, "large", medium=9_200, large=9_800),
            route("lachesis", 9_000, "medium", small=8_000, medium=9_000, large=9_900),
            route("atropos", 8_000, "small", small=8_900, medium=9_500),
        ],
    } | changes


def summary_file(clotho=41_000, **changes):
    p95s = {"clotho": clotho, "lachesis": 8_000, "atropos": 12_000, "vac": 900}
    return {"tiers": [{"tier": name, "p95Tokens": p95, "sampleCount": 20} for name, p95 in p95s.items()]} | changes


BUDGETS = TokenBudgets.model_validate(budget_file())
ROUTING = RoutingPolicy.model_validate(routing_file())
