"""Can we ship? Each project's newest release, and the releases before them."""

from dataclasses import dataclass

from django.db.models import Max

from budgets.providers.days import read_day
from budgets.providers.models import Day
from budgets.results.ledger import read_month
from budgets.results.models import Month
from egbe_site.organizations.models import Organization, Project
from gates.dashboard.budgets import Budgets, budgets_of
from gates.releases.models import Release
from gates.releases.summaries import Explanation, GateRow, explain, gate_rows
from gates.releases.verdicts import Verdict, Word, verdicts_of

RECENT_RELEASES = 8
CASES_PER_BLOCKER = 3
_MOST_URGENT_FIRST = [Word.BLOCKED, Word.RUNNING, Word.READY]


@dataclass(frozen=True)
class Glance:
    """A project's newest release."""

    verdict: Verdict
    first_blocker: Explanation | None
    budgets: Budgets | None

    @property
    def gates(self) -> list[GateRow]:
        return gate_rows(self.verdict)


@dataclass(frozen=True)
class Overview:
    glances: list[Glance]  # The most urgent first.
    recent: list[Verdict]
    unreleased: list[Project]
    month: Month
    day: Day

    @property
    def most_urgent(self) -> list[Glance]:
        return [glance for glance in self.glances if glance.verdict.word == self.glances[0].verdict.word]

    @property
    def is_live(self) -> bool:
        return any(verdict.is_live for verdict in [*self.recent, *(glance.verdict for glance in self.glances)])


def overview_of(organization: Organization) -> Overview:
    projects = list(organization.projects.annotate(newest=Max("releases")).order_by("slug"))
    releases = Release.objects.of(organization)
    recent = list(releases[:RECENT_RELEASES])
    newest = list(releases.filter(pk__in=[project.newest for project in projects if project.newest]))
    verdicts = {verdict.release: verdict for verdict in verdicts_of({*recent, *newest})}

    heads = sorted((verdicts[release] for release in newest), key=lambda each: _MOST_URGENT_FIRST.index(each.word))
    blocked = [verdict for verdict in heads if verdict.word == Word.BLOCKED]
    explanations = explain([verdict.blockers[0] for verdict in blocked], most_cases=CASES_PER_BLOCKER)
    first_blockers = {verdict.release: each for verdict, each in zip(blocked, explanations, strict=True)}
    return Overview(
        glances=[Glance(verdict, first_blockers.get(verdict.release), budgets_of(verdict)) for verdict in heads],
        recent=[verdicts[release] for release in recent],
        unreleased=[project for project in projects if not project.newest],
        month=read_month(organization),
        day=read_day(organization),
    )
