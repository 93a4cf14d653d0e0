"""What staging used. Calls from any source go through `measure`, so they all give the same figures."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from budgets.tiers.names import folded
from budgets.tiers.token_budgets import Tier, TokenBudgets

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MINUTE = timedelta(minutes=1)


class Call(NamedTuple):
    """`place` says where a reader finds it, such as "line 7". A source that holds no repeats need not give `id`."""

    place: str
    tier: str
    agent: str
    at: datetime
    tokens: int
    id: str | None = None
    world: str | None = None
    game_day: str | None = None


class Usage(NamedTuple):
    p95_tokens: int
    sample_count: int


class Peak(NamedTuple):
    """The busiest clock hour of any one world."""

    tokens: int
    world: str | None = None
    hour: datetime | None = None


@dataclass(frozen=True)
class Measurement:
    """`unknown_tiers` and `without_game_day` map a tier to the first place where it was seen so.

    `measured_at` is the oldest call's time, so that one fresh call cannot renew a stale file.
    """

    usage: Mapping[str, Usage]
    peak: Peak | None = None
    measured_at: datetime | None = None
    why_undated: str = "Add measuredAt to it."
    unknown_tiers: Mapping[str, str] = field(default_factory=dict)
    without_game_day: Mapping[str, str] = field(default_factory=dict)


class TierSpellings(dict[str, Tier | None]):
    """Finds a tier by any spelling of its id or label, and remembers the answer."""

    def __init__(self, budgets: TokenBudgets) -> None:
        self._by_folded = {folded(name): tier for tier in budgets.tiers for name in (tier.name, tier.id)}

    def __missing__(self, spelling: str) -> Tier | None:
        return self.setdefault(spelling, self._by_folded.get(folded(spelling)))


def p95(histogram: Counter[int]) -> int:
    """The nearest rank, of values counted by how often they occur."""
    rank = -(-95 * histogram.total() // 100)
    for value in sorted(histogram):
        rank -= histogram[value]
        if rank <= 0:
            return value
    raise ValueError("No values have no percentile.")


def measure(budgets: TokenBudgets, calls: Iterable[Call]) -> Measurement:
    """One pass, in any order. Memory grows with the units and the ids, and no call is kept."""
    tiers = TierSpellings(budgets)
    histograms: defaultdict[str, Counter[int]] = defaultdict(Counter)
    unit_sums: defaultdict[str, Counter[Hashable]] = defaultdict(Counter)
    world_hours: Counter[tuple[str | None, int]] = Counter()
    unknown_tiers: dict[str, str] = {}
    without_game_day: dict[str, str] = {}
    oldest = None

    for call in _once_each(calls):
        if (tier := tiers[call.tier]) is None:
            unknown_tiers.setdefault(call.tier, call.place)
            continue
        oldest = min(oldest or call.at, call.at)
        minute = (call.at - EPOCH) // _MINUTE
        if tier.draws_on_cap:
            world_hours[call.world, minute // 60] += call.tokens
        if tier.per == "call":
            histograms[tier.id][call.tokens] += 1
        elif (period := minute if tier.per == "agent-minute" else call.game_day) is not None:
            unit_sums[tier.id][call.world, call.agent, period] += call.tokens
        else:
            without_game_day.setdefault(tier.id, call.place)

    for tier_id, sums in unit_sums.items():
        histograms[tier_id].update(sums.values())
    return Measurement(
        usage={tier_id: Usage(p95(histogram), histogram.total()) for tier_id, histogram in histograms.items()},
        peak=_peak(world_hours),
        measured_at=oldest,
        unknown_tiers=unknown_tiers,
        without_game_day=without_game_day,
    )


def _once_each(calls: Iterable[Call]) -> Iterable[Call]:
    seen = set()
    for call in calls:
        if call.id not in seen:
            yield call
        if call.id is not None:
            seen.add(call.id)


def _peak(world_hours: Counter[tuple[str | None, int]]) -> Peak | None:
    if not world_hours:
        return None
    [((world, hour), tokens)] = world_hours.most_common(1)
    return Peak(tokens, world, EPOCH + timedelta(hours=hour))
