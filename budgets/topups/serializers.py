from typing import Any

from rest_framework import serializers

from budgets.results.reasons import MAX_REASON_LENGTH
from budgets.topups.models import PACKS_USD, Status, TopUp
from budgets.topups.purchases import CHOOSE_A_PACK
from egbe_site.api.serializers import ModelSerializer, Serializer
from egbe_site.links import absolute_url


class PackField(serializers.ChoiceField):
    def to_internal_value(self, data: Any) -> Any:
        if data not in PACKS_USD:
            raise serializers.ValidationError(CHOOSE_A_PACK)
        return int(data)


class TopUpOrderSerializer(Serializer):
    amount_usd = PackField(PACKS_USD)


class TopUpSerializer(ModelSerializer[TopUp]):
    top_up_id = serializers.CharField(source="token", help_text="Whoever knows it can pay for the top-up.")
    status = serializers.CharField(help_text=f"One of {', '.join(Status.values)}.")
    pay_url = serializers.SerializerMethodField()

    class Meta:
        model = TopUp
        fields = ["top_up_id", "amount_usd", "units", "status", "pay_url", "expires_at", "paid_at"]
        read_only_fields = fields

    def get_pay_url(self, top_up: TopUp) -> str:
        return absolute_url(self.context["request"], top_up.pay_path)


class NewTopUpSerializer(TopUpSerializer):
    warning = serializers.CharField(required=False, help_text="Present if the cap leaves too little room to use it.")

    class Meta(TopUpSerializer.Meta):
        fields = [*TopUpSerializer.Meta.fields, "warning"]


class TopUpReconciliationSerializer(Serializer):
    paid = serializers.BooleanField()
    reference = serializers.CharField(
        required=False, max_length=200, help_text="The PaymentIntent that paid, if Stripe never named it to the server."
    )
    reason = serializers.CharField(max_length=MAX_REASON_LENGTH)


class PaymentProblemSerializer(Serializer):
    type = serializers.URLField()
    title = serializers.CharField()
    status = serializers.IntegerField()
    detail = serializers.CharField()
