"""Telling Stripe of a transfer to its deposit address, so that the money appears in the account's payments."""

import logging

import stripe
from stripe import PaymentIntent

from budgets.topups import attempts, stripe_api
from budgets.topups.models import Attempt
from budgets.topups.outcomes import Paid, Unknown

logger = logging.getLogger(__name__)

FAILED = ("requires_payment_method", "canceled")


def record(attempt: Attempt) -> None:
    try:
        outcome: Paid | Unknown = Paid((_recorded_earlier(attempt) or _record(attempt)).id)
    except stripe.StripeError as error:
        outcome = Unknown(stripe_api.describe(error))
        logger.warning("The transfer %s is not yet recorded with Stripe. %s", attempt.reference, outcome.note)
    attempts.conclude_recording(attempt, outcome)


def _recorded_earlier(attempt: Attempt) -> PaymentIntent | None:
    if stripe_api.is_key_remembered(attempt):
        return None
    intent = stripe_api.find_intent(attempt, within=attempt.age)
    return intent if intent and intent.status not in FAILED else None


def _record(attempt: Attempt) -> PaymentIntent:
    transfer = {"network": "tempo", "transaction_hash": attempt.reference}
    payment = {
        "payment_method_types": ["crypto"],
        "payment_method_data": {"type": "crypto"},
        "payment_method_options": {
            "crypto": {"mode": "transaction_verification", "transaction_verification_options": transfer}
        },
    }
    return stripe_api.create_intent(attempt, payment)
