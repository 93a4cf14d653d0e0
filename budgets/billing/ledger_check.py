"""Works every counter out again from the rows behind it.

Each check is one SQL statement, and so sees one moment of the database. It needs no lock, and work that commits while
it runs cannot show as a difference.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from django.db.models import BigIntegerField, Case, F, OuterRef, QuerySet, Subquery, Sum, Value, When
from django.db.models.expressions import Combinable
from django.db.models.functions import Cast, Coalesce

from budgets.results.models import OPEN, Entry, EntryKind, Hold, Month, ResultBudget


@dataclass(frozen=True)
class Difference:
    organization: str
    subject: str
    counter: str
    stored: int
    recounted: int


@dataclass(frozen=True)
class Check:
    """On each of `rows`, `stored` must equal `recounted`. `owner` is the path from a row to its organization."""

    counter: str
    rows: QuerySet[Any]
    owner: str
    stored: Combinable
    recounted: Combinable

    def differences(self) -> Iterator[Difference]:
        rows = self.rows.annotate(
            slug=F(f"{self.owner}__slug"),
            stored=Cast(self.stored, BigIntegerField()),
            recounted=Cast(self.recounted, BigIntegerField()),
        )
        for row in rows.exclude(stored=F("recounted")).order_by("pk"):
            yield Difference(row.slug, str(row), self.counter, row.stored, row.recounted)


def _total(rows: QuerySet[Any], parent: str, amount: Combinable) -> Combinable:
    """The sum of `amount` over the rows whose `parent` is the row being checked."""
    total = rows.filter(**{parent: OuterRef("pk")}).values(parent).annotate(total=Sum(amount)).values("total")
    return Coalesce(Subquery(total), 0, output_field=BigIntegerField())


def _month(field: str, source: str, rows: QuerySet[Any], amount: Combinable) -> Check:
    counter = f"{field.replace('_', ' ')}, by its {source}"
    return Check(counter, Month.objects.all(), "budget__organization", F(field), _total(rows, "month", amount))


def _hold(counter: str, stored: Combinable, entries: QuerySet[Entry], amount: Combinable) -> Check:
    return Check(counter, Hold.objects.all(), "organization", stored, _total(entries, "hold", amount))


_ENTRIES = Entry.objects.all()
_COMMITTED = F("from_allowance") + F("from_balance") + F("overage")
_STILL_RESERVED = Case(When(status__in=OPEN, then=F("reserved")), default=Value(0), output_field=BigIntegerField())

CHECKS = [
    _month("reserved", "holds", Hold.objects.open(), F("reserved")),
    _month("committed", "holds", Hold.objects.all(), F("committed")),
    _month("reserved", "entries", _ENTRIES, F("reserved")),
    _month("committed", "entries", _ENTRIES, _COMMITTED),
    _month("from_allowance", "entries", _ENTRIES, F("from_allowance")),
    _month("from_balance", "entries", _ENTRIES, F("from_balance")),
    _month("overage", "entries", _ENTRIES, F("overage")),
    _hold("reserved at admission", F("reserved"), _ENTRIES.filter(kind=EntryKind.RESERVE), F("reserved")),
    _hold("still reserved", _STILL_RESERVED, _ENTRIES, F("reserved")),
    _hold("committed", F("committed"), _ENTRIES, _COMMITTED),
    Check(
        "purchased balance",
        ResultBudget.objects.all(),
        "organization",
        F("balance"),
        _total(_ENTRIES, "month__budget", F("credited") - F("from_balance")),
    ),
]


def find_differences() -> list[Difference]:
    return [difference for check in CHECKS for difference in check.differences()]
