from typing import Any

from django import forms

from budgets.results.reasons import MAX_REASON_LENGTH


class ReconcileForm(forms.Form):
    """Neither answer is chosen at first: one gives results away, and the other may lose a payment."""

    paid = forms.TypedChoiceField(
        label="What happened",
        choices=[("", "Choose one"), ("yes", "It was paid: credit the pack"), ("no", "It was not paid: close it")],
        coerce=lambda answer: answer == "yes",
    )
    reference = forms.CharField(
        label="PaymentIntent",
        required=False,
        max_length=200,
        help_text="If it was paid: its id, which starts with pi_.",
    )
    reason = forms.CharField(
        max_length=MAX_REASON_LENGTH, help_text="Kept in the audit log, where every member sees it."
    )

    def __init__(self, *args: Any, is_payment_known: bool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if is_payment_known:
            del self.fields["reference"]
