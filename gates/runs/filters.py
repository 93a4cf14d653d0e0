from django_filters import CharFilter, FilterSet

from gates.runs.models import Result, Run


class RunFilter(FilterSet):  # type: ignore[misc]
    gate = CharFilter("gate__name")

    class Meta:
        model = Run
        fields = ["candidate", "release", "status"]


class ResultFilter(FilterSet):  # type: ignore[misc]
    suite = CharFilter("case__suite__name")

    class Meta:
        model = Result
        fields = ["status"]
