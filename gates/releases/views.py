from django.views.generic import TemplateView

from egbe_site.organizations.pages import Page
from egbe_site.organizations.roles import Permission


class Releases(Page, TemplateView):
    requires = Permission.VIEW
    template_name = "releases/list.html"


class ReleasePage(Page, TemplateView):
    requires = Permission.VIEW
    template_name = "releases/release.html"
