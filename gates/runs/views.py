from django.views.generic import TemplateView

from egbe_site.organizations.pages import Page
from egbe_site.organizations.roles import Permission


class RunsPage(Page, TemplateView):
    requires = Permission.VIEW
    template_name = "runs/runs.html"


class RunPage(Page, TemplateView):
    requires = Permission.VIEW
    template_name = "runs/run.html"


class ResultPage(Page, TemplateView):
    requires = Permission.VIEW
    template_name = "runs/result.html"


class Rerun(Page):
    requires = Permission.RUN


class Cancel(Page):
    requires = Permission.RUN
