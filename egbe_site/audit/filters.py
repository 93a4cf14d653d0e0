import django_filters
from django import forms

from egbe_site.audit.models import Fact

DAY = forms.DateInput({"type": "date"})


class FactFilter(django_filters.FilterSet):  # type: ignore[misc]
    """The page, its export and the API take the same filters."""

    action = django_filters.CharFilter(lookup_expr="istartswith", label="Action starts with")
    actor = django_filters.CharFilter(lookup_expr="icontains", label="Who")
    subject = django_filters.CharFilter(lookup_expr="icontains", label="Subject")
    since = django_filters.DateFilter("at", lookup_expr="date__gte", label="First day (UTC)", widget=DAY)
    until = django_filters.DateFilter("at", lookup_expr="date__lte", label="Last day (UTC)", widget=DAY)

    class Meta:
        model = Fact
        fields = ["action", "actor", "subject", "since", "until"]
