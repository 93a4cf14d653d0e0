from typing import Any

import django_filters
from django import forms

from egbe_site.organizations.models import Organization
from gates.releases.models import Release
from gates.runs.models import RerunScope


class ReleaseFilter(django_filters.FilterSet):  # type: ignore[misc]
    name = django_filters.CharFilter(label="Release", lookup_expr="icontains")
    project = django_filters.ChoiceFilter(label="Project", field_name="project__slug", empty_label="All projects")

    def __init__(self, data: Any, organization: Organization) -> None:
        super().__init__(data, Release.objects.of(organization))
        self.filters["project"].extra["choices"] = organization.projects.order_by("slug").values_list("slug", "slug")


class RunGatesForm(forms.Form):
    """What a Run button asks for, and what its page was showing."""

    scope = forms.ChoiceField(choices=RerunScope.choices)
    candidate = forms.CharField(strip=False)
    bundle_version = forms.IntegerField()
    last_run_seen = forms.IntegerField()

    def __init__(self, data: Any, release: Release) -> None:
        super().__init__(data)
        self.fields["gates"] = forms.MultipleChoiceField(
            choices=release.version.gates.values_list("name", "name"), required=False
        )
