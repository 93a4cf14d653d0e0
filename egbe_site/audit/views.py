from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.views.generic import TemplateView

from egbe_site.audit.export import csv_chunks
from egbe_site.audit.filters import FactFilter
from egbe_site.errors import Invalid
from egbe_site.organizations.pages import Page
from egbe_site.organizations.roles import Permission

FACTS_PER_PAGE = 50


class AuditLogPage(Page, TemplateView):
    requires = Permission.VIEW
    template_name = "audit/log.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        facts = FactFilter(self.request.GET, self.actor.organization.facts.all())
        page = Paginator(facts.qs, FACTS_PER_PAGE).get_page(self.request.GET.get("page"))
        return {"filters": facts.form, "page": page}


class AuditLogExport(Page):
    requires = Permission.VIEW

    def get(self, request: HttpRequest) -> StreamingHttpResponse:
        facts = FactFilter(request.GET, self.actor.organization.facts.all())
        if not facts.is_valid():
            raise Invalid(f"These filters could not be read: {', '.join(facts.errors)}.")
        disposition = content_disposition_header(True, f"{self.actor.organization.slug}-audit-log.csv")
        return StreamingHttpResponse(
            csv_chunks(facts.qs), content_type="text/csv; charset=utf-8", headers={"Content-Disposition": disposition}
        )
