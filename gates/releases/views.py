import shlex
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.generic import TemplateView

from egbe_site.errors import Invalid
from egbe_site.organizations.pages import Page
from egbe_site.organizations.roles import Permission
from gates.releases.charts import suites_chart
from gates.releases.forms import ReleaseFilter, RunGatesForm
from gates.releases.models import Release
from gates.releases.running import run_gates
from gates.releases.services import find_release
from gates.releases.summaries import GateRow, earlier_candidates, explain, suite_rows
from gates.releases.verdicts import verdict_of, verdicts_of
from gates.runs.standings import State
from gates.suites.services import find_project

RELEASES_PER_PAGE = 25
CASES_PER_BLOCKER = 8
SUITES_CHARTED = 40


class Releases(Page, TemplateView):
    requires = Permission.VIEW
    template_name = "releases/list.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        releases = ReleaseFilter(self.request.GET, self.actor.organization)
        page = Paginator(releases.qs, RELEASES_PER_PAGE).get_page(self.request.GET.get("page"))
        verdicts = verdicts_of(page)
        live = any(verdict.is_live for verdict in verdicts)
        return {"filters": releases.form, "page": page, "verdicts": verdicts, "live": live}


class OfRelease(Page):
    """A page under a release's address."""

    def release(self) -> Release:
        return find_release(find_project(self.actor, self.kwargs["project"]), self.kwargs["name"])


class ReleasePage(OfRelease, TemplateView):
    requires = Permission.VIEW
    template_name = "releases/release.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        release = self.release()
        verdict = verdict_of(release)
        runs = [run for standing in verdict.standings for run in standing.runs]
        suites = sorted(suite_rows(verdict), key=lambda suite: suite.concern)
        return {
            "release": release,
            "verdict": verdict,
            "blockers": explain(verdict.blockers, most_cases=CASES_PER_BLOCKER),
            "has_failed_cases": any(suite.report.lost for suite in suites),
            "gates": [GateRow(standing) for standing in verdict.standings],
            "not_run": [standing.gate for standing in verdict.standings if standing.state == State.NOT_RUN],
            "last_run": max(runs, key=lambda run: run.pk, default=None),
            "build_unverified": any(run.build_unverified for run in runs),
            "chart": suites_chart(suites[:SUITES_CHARTED]),
            "suite_count": len(suites),
            "earlier": earlier_candidates(release),
            "status_command": shlex.join(
                ["egbe", "status", "--release", release.name, "--candidate", release.candidate]
            ),
        }


class RunGates(OfRelease):
    requires = Permission.RUN

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        release = self.release()
        form = RunGatesForm(request.POST, release)
        if not form.is_valid():
            raise Invalid("Nothing was started: the page was out of date. Look it over, and try again.")
        runs = run_gates(actor=self.actor, release=release, **form.cleaned_data)
        started = runs[0].gate.name if len(runs) == 1 else f"{len(runs)} gates"
        messages.success(request, f"Started {started} for {release.candidate}.")
        return redirect(release)
