from django.views.generic import TemplateView

from egbe_site.organizations.roles import Permission
from gates.releases.views import OfRelease
from gates.runs.views import AboutRun


class RunComparison(AboutRun, TemplateView):
    requires = Permission.VIEW
    template_name = "comparisons/run.html"


class ReleaseComparison(OfRelease, TemplateView):
    requires = Permission.VIEW
    template_name = "comparisons/release.html"
