from rest_framework import serializers

from egbe_site.api.serializers import Serializer
from egbe_site.links import absolute_url
from gates.releases.verdicts import BlockerCode, Verdict, Word
from gates.runs.serializers import StandingSerializer


class BlockerSerializer(Serializer):
    code = serializers.ChoiceField([code.value for code in BlockerCode])
    gate = serializers.CharField()
    message = serializers.CharField()


class ReleaseSerializer(Serializer):
    project = serializers.CharField(source="release.project.slug")
    name = serializers.CharField(source="release.name")
    verdict = serializers.ChoiceField([word.value for word in Word], source="word")
    candidate = serializers.CharField(source="release.candidate")
    bundle_version = serializers.IntegerField(source="release.version.number")
    signed_off = serializers.BooleanField(default=False)
    blockers = BlockerSerializer(many=True)
    gates = StandingSerializer(source="standings", many=True)
    created_at = serializers.DateTimeField(source="release.created_at")
    url = serializers.SerializerMethodField()

    def get_url(self, verdict: Verdict) -> str:
        return absolute_url(self.context["request"], verdict.release.get_absolute_url())
