import base64
from typing import Any

from django.core.validators import RegexValidator
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from egbe_site.api.serializers import ModelSerializer, Serializer
from egbe_site.organizations.models import Project
from gates.suites.models import MAX_CANDIDATE_LENGTH, BundleVersion, Gate, Suite

validate_one_line = RegexValidator(r"[\x00-\x1f\x7f]", "Use one line of visible text.", inverse_match=True)


def candidate_field() -> serializers.CharField:
    return serializers.CharField(
        max_length=MAX_CANDIDATE_LENGTH, validators=[validate_one_line], help_text="A commit or build id."
    )


@extend_schema_field(OpenApiTypes.BYTE)
class Base64Field(serializers.Field[bytes, str, str, Any]):
    def to_internal_value(self, data: str) -> bytes:
        try:
            return base64.b64decode(data, validate=True)
        except (TypeError, ValueError):
            raise serializers.ValidationError("Send the file's content in Base64.") from None


class ProjectSerializer(ModelSerializer[Project]):
    class Meta:
        model = Project
        fields = ["slug", "created_at"]


class SuiteSerializer(ModelSerializer[Suite]):
    id = serializers.CharField(source="name")

    class Meta:
        model = Suite
        fields = ["id", "size"]


class GateSerializer(ModelSerializer[Gate]):
    id = serializers.CharField(source="name")
    suites = SuiteSerializer(many=True)

    class Meta:
        model = Gate
        fields = ["id", "kind", "suites"]


class BundleVersionSerializer(ModelSerializer[BundleVersion]):
    bundle_version = serializers.IntegerField(source="number")
    gates = GateSerializer(many=True)

    class Meta:
        model = BundleVersion
        fields = ["bundle_version", "digest", "created_by", "created_at", "gates"]


class NewBundleSerializer(Serializer):
    candidate = candidate_field()
    files = serializers.DictField(
        child=Base64Field(), help_text="egbe.toml and the files that it names, each under that name."
    )


class PushSerializer(Serializer):
    project = serializers.CharField(source="version.project.slug")
    bundle_version = serializers.IntegerField(source="version.number")
    digest = serializers.CharField(source="version.digest")
    candidate = serializers.CharField()
