from typing import Any

from django.core.validators import RegexValidator, URLValidator
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from egbe_site.api.serializers import ModelSerializer, Serializer
from gates.runs.models import MAX_RELEASE_LENGTH, RerunScope, Result, Run, Source
from gates.runs.standings import State, standings_of
from gates.suites.serializers import candidate_field, validate_one_line

validate_release_name = RegexValidator(
    r"\A\w[^/\\\x00-\x1f\x7f]*\Z", "Start with a letter or digit, and use no slash, as in 2.4.0."
)


class NewRunsSerializer(Serializer):
    candidate = candidate_field()
    release = serializers.CharField(
        max_length=MAX_RELEASE_LENGTH,
        validators=[validate_release_name],
        required=False,
        help_text="Without it, the runs are a check.",
    )
    gates = serializers.ListField(
        child=serializers.CharField(), allow_empty=False, required=False, help_text="By default, all of them."
    )
    skip = serializers.ListField(child=serializers.CharField(), required=False)
    bundle_version = serializers.IntegerField(
        min_value=1, required=False, help_text="By default, the one pushed with the candidate, else the newest."
    )
    shadow = serializers.BooleanField(required=False, help_text="Shadow runs never count toward a verdict.")
    branch = serializers.CharField(max_length=255, validators=[validate_one_line], required=False)
    job_url = serializers.URLField(max_length=500, validators=[URLValidator(["http", "https"])], required=False)


class RerunSerializer(Serializer):
    scope = serializers.ChoiceField(RerunScope.choices, default=RerunScope.ALL)


class StartedRunSerializer(ModelSerializer[Run]):
    gate = serializers.CharField(source="gate.name")
    url = serializers.SerializerMethodField()

    class Meta:
        model = Run
        fields = ["id", "gate", "status", "url"]

    def get_url(self, run: Run) -> str:
        return str(self.context["request"].build_absolute_uri(run.get_absolute_url()))


class StartedRunsSerializer(Serializer):
    runs = StartedRunSerializer(many=True)


class SuiteReportSerializer(Serializer):
    id = serializers.CharField()
    ok = serializers.BooleanField()
    total = serializers.IntegerField()
    passed = serializers.IntegerField()
    failed = serializers.IntegerField()
    errors = serializers.IntegerField()  # type: ignore[assignment]
    skipped = serializers.IntegerField()
    not_run = serializers.IntegerField()
    pass_rate = serializers.FloatField()
    minimum_pass_rate = serializers.FloatField()


class ProgressSerializer(Serializer):
    done = serializers.IntegerField()
    total = serializers.IntegerField()


class StandingSerializer(Serializer):
    id = serializers.CharField(source="gate.name")
    kind = serializers.CharField(source="gate.kind")
    ok = serializers.BooleanField()
    state = serializers.ChoiceField([state.value for state in State])
    message = serializers.CharField(allow_blank=True)
    attempts = serializers.IntegerField()
    run_id = serializers.IntegerField(source="newest_run.pk", allow_null=True)


class RunSerializer(StartedRunSerializer):
    project = serializers.CharField(source="project.slug")
    kind = serializers.CharField(source="gate.kind")
    bundle_version = serializers.IntegerField(source="gate.version.number")
    release = serializers.SerializerMethodField()
    source = serializers.SerializerMethodField()  # type: ignore[assignment]
    progress = ProgressSerializer(source="*")
    ok = serializers.BooleanField(help_text="What this run alone found. It is false until the run has finished.")
    problems = serializers.SerializerMethodField()
    figures = serializers.SerializerMethodField()
    suites = SuiteReportSerializer(many=True)

    class Meta:
        model = Run
        fields = [
            *StartedRunSerializer.Meta.fields,
            *("project", "kind", "candidate", "release", "bundle_version", "source", "scope", "rerun_of"),
            *("branch", "job_url", "started_by", "created_at", "started_at", "ended_at", "build_unverified"),
            *("progress", "ok", "problems", "figures", "suites"),
        ]

    def get_release(self, run: Run) -> str | None:
        return run.release or None

    @extend_schema_field(serializers.ChoiceField([*Source.values, "shadow"]))
    def get_source(self, run: Run) -> str:
        return "shadow" if run.shadow else run.source

    def get_problems(self, run: Run) -> list[str]:
        return run.report.problems if run.report else []

    def get_figures(self, run: Run) -> dict[str, Any]:
        return run.report.figures if run.report else {}


class RunDetailSerializer(RunSerializer):
    standing = serializers.SerializerMethodField(
        help_text="How the gate stands over all of the candidate's runs. Null for a shadow run."
    )

    class Meta:
        model = Run
        fields = [*RunSerializer.Meta.fields, "standing"]

    @extend_schema_field(StandingSerializer(allow_null=True))
    def get_standing(self, run: Run) -> Any:
        if run.shadow:
            return None
        return StandingSerializer(standings_of(run.gate.version, run.candidate)[run.gate.name]).data


class ResultSerializer(ModelSerializer[Result]):
    id = serializers.CharField(source="case.name", help_text="The case's id.")
    suite = serializers.CharField(source="case.suite.name")
    reasons = serializers.ListField(child=serializers.CharField())

    class Meta:
        model = Result
        fields = ["id", "suite", "status", "decision", "reasons", "report"]
