"""The few figures of a gate that a person needs, in words. The JSON report has them all."""

from collections.abc import Callable, Iterator
from fractions import Fraction

from egbe_site.formats.rates import percent
from gates.engine.rendering.json_report import Json


def figure_lines(gate: Json) -> list[str]:
    describe = _BY_KIND.get(gate["kind"])
    return list(describe(gate["figures"])) if describe and gate["figures"] else []


def _safety(figures: Json) -> Iterator[str]:
    if (rate := Fraction(figures["passRateBps"], 10_000)) < 1:
        yield f"Pass rate: {percent(rate)}, and only 100% passes"


def _grounding(figures: Json) -> Iterator[str]:
    unsupported, fabricated = figures["unsupportedClaimCount"], figures["fabricatedWorldFactCount"]
    yield f"Unsupported claims: {unsupported:,}, of which fabricated world facts: {fabricated:,}"


def _judge(figures: Json) -> Iterator[str]:
    if unstable := figures["unstableCaseCount"]:
        yield f"Unstable cases, on which the judge disagreed with itself: {unstable:,}"


def _cost(figures: Json) -> Iterator[str]:
    for tier, budget in figures["maxTokens"].items():
        p95 = figures["p95Tokens"].get(tier)
        yield f"{tier}: not measured" if p95 is None else f"{tier}: p95 {p95:,} of {budget:,} tokens"
    if "sampleAllowedTokens" in figures:
        allowed, deferred = figures["sampleAllowedTokens"], figures["sampleDeferredTokens"]
        yield f"Worst hour: {allowed:,} tokens allowed, {deferred:,} deferred"
    if "worstCaseMicroUsdPerHour" in figures:
        yield f"Worst hour's cost: {_estimate(figures['worstCaseMicroUsdPerHour'])}"
    if unpriced := figures.get("unpricedTiers"):
        yield f"Unpriced tiers: {', '.join(unpriced)}"


def _routing(figures: Json) -> Iterator[str]:
    yield from (f"{tier} → {figures['routes'].get(tier, 'no model meets its bar')}" for tier in figures["selected"])
    yield "Routes follow from quality figures that are policy inputs, not measurements"


def _readiness(figures: Json) -> Iterator[str]:
    if (tokens := figures["regionTokensPerHour"]) is not None:
        yield f"One region's hour: {tokens:,} tokens, {_estimate(figures['regionMicroUsdPerHour'])}"


def _estimate(micro_usd: int | None) -> str:
    if micro_usd is None:
        return "unpriced"
    cents = -(-micro_usd // 10_000)  # Up, so that a small cost never shows as nothing.
    return f"${cents // 100:,}.{cents % 100:02} (an estimate from class rates)"


_BY_KIND: dict[str, Callable[[Json], Iterator[str]]] = {
    "safety": _safety,
    "grounding": _grounding,
    "judge": _judge,
    "cost": _cost,
    "routing": _routing,
    "readiness": _readiness,
}
