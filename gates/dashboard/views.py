from django.views.generic import TemplateView

from egbe_site.organizations.pages import Page
from egbe_site.organizations.roles import Permission


class Overview(Page, TemplateView):
    requires = Permission.VIEW
    template_name = "dashboard/overview.html"


class Suites(Page, TemplateView):
    requires = Permission.VIEW
    template_name = "dashboard/suites.html"
