from functools import cached_property
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.generic import TemplateView

from egbe_site.errors import Invalid
from egbe_site.formats.storable import storable_text
from egbe_site.organizations.access import lock_and_require
from egbe_site.organizations.pages import Page
from egbe_site.organizations.roles import Permission
from gates.runs.cancelling import cancel_run
from gates.runs.models import ACTIVE, RerunScope, Result, Run
from gates.runs.pages.bodies import body_of
from gates.runs.pages.cases import CaseDetail
from gates.runs.pages.filters import ResultSearch, RunSearch
from gates.runs.pages.runs import RunDetail
from gates.runs.starting import rerun

ROWS_PER_PAGE = 50


class PrintableResponse(TemplateResponse):
    """A bundle may hold a NUL or a lone surrogate anywhere, on purpose. A page can hold neither."""

    @property
    def rendered_content(self) -> str:
        return storable_text(super().rendered_content)


class AboutRun(Page):
    @cached_property
    def run(self) -> Run:
        return get_object_or_404(Run.objects.of(self.actor.organization), pk=self.kwargs["pk"])

    def go_on(self, default: Run) -> HttpResponse:
        """To the form's `next`, if that is a path of this site."""
        wanted = self.request.POST.get("next", "")
        is_ours = wanted.startswith("/") and wanted.isprintable() and url_has_allowed_host_and_scheme(wanted, None)
        return redirect(wanted if is_ours else default)


class RunsPage(Page, TemplateView):
    requires = Permission.VIEW
    template_name = "runs/runs.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        runs = Run.objects.of(self.actor.organization).defer("gate__version__outline").order_by("-pk")
        search = RunSearch(self.request.GET, runs, organization=self.actor.organization)
        page = Paginator(search.qs, ROWS_PER_PAGE).get_page(self.request.GET.get("page"))
        return {"filters": search.form, "page": page, "live": runs.filter(status__in=ACTIVE).exists()}


class RunPage(AboutRun, TemplateView):
    requires = Permission.VIEW
    template_name = "runs/run.html"
    response_class = PrintableResponse

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = {"run": self.run, "detail": RunDetail(self.run), "body": body_of(self.run)}
        if self.run.suites:
            search = ResultSearch(self.request.GET, run=self.run)
            context |= {"filters": search.form, "page": search.page(self.request.GET.get("page"), ROWS_PER_PAGE)}
        return context


class RunLog(AboutRun):
    requires = Permission.VIEW

    def get(self, request: HttpRequest, pk: int) -> StreamingHttpResponse:
        logs = self.run.shards.exclude(log="").values_list("number", "log").iterator(chunk_size=10)
        parts = (f"--- shard {number + 1} ---\n{log}\n" for number, log in logs)
        return StreamingHttpResponse(parts, content_type="text/plain; charset=utf-8")


class ResultPage(Page, TemplateView):
    requires = Permission.VIEW
    template_name = "runs/result.html"
    response_class = PrintableResponse

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        results = Result.objects.filter(run__project__organization=self.actor.organization)
        related = results.select_related("run__project__organization", "run__gate", "case__suite__gate__version")
        result = get_object_or_404(related, pk=kwargs["pk"])
        return {"result": result, "run": result.run, "case": result.case.definition, "detail": CaseDetail(result)}


class Rerun(AboutRun):
    requires = Permission.RUN

    def post(self, request: HttpRequest, pk: int) -> HttpResponse:
        run, scope = self.run, request.POST.get("scope", RerunScope.ALL)
        if scope not in RerunScope.values:
            raise Invalid(f"A rerun's scope is {' or '.join(RerunScope.values)}.")
        with transaction.atomic():
            lock_and_require(self.actor, Permission.RUN)  # A second press waits here, and then joins the first.
            under_way = run.reruns.filter(scope=scope, status__in=ACTIVE).first()
            again = under_way or rerun(actor=self.actor, run=run, scope=scope)
        return self.go_on(again)


class Cancel(AboutRun):
    requires = Permission.RUN

    def post(self, request: HttpRequest, pk: int) -> HttpResponse:
        cancel_run(actor=self.actor, run=self.run)
        messages.success(request, f"Run {pk} is cancelled.")
        return self.go_on(self.run)
