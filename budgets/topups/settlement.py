"""Taking a payment exactly once: save the attempt, ask the provider with no transaction open, write the outcome down.

A crash between those steps leaves an open attempt. No other can begin until a retry or the sweep has resumed it.
"""

from typing import Protocol

from mpp.errors import PaymentError

from budgets.topups import attempts, protocol, stripe_payments, tempo_payments
from budgets.topups.models import Attempt, Method, Status, TopUp
from budgets.topups.outcomes import Cause, Outcome, Refused
from egbe_site.errors import ServiceUnavailable


class Payments(Protocol):
    def prepare(self, top_up: TopUp, presented: protocol.Presented) -> Attempt:
        """Check all that needs no network, and return the attempt unsaved."""

    def send(self, attempt: Attempt, presented: protocol.Presented) -> Outcome: ...

    def resume(self, attempt: Attempt) -> Outcome: ...


PAYMENTS: dict[str, Payments] = {Method.STRIPE: stripe_payments, Method.TEMPO: tempo_payments}


def pay(*, top_up: TopUp, authorization: str) -> TopUp:
    """Return the top-up, paid or settling. A `PaymentError` is raised only while no payment is under way."""
    if top_up.open_attempt and (earlier := attempts.claim(Attempt.objects.open(), top_up.open_attempt.pk)):
        resume(earlier)
    top_up = _reread(top_up)
    if top_up.status in (Status.PAID, Status.SETTLING):
        return top_up

    refusal = _try(top_up, authorization)
    top_up = _reread(top_up)  # Another call may have got further meanwhile.
    if top_up.status in (Status.PAID, Status.SETTLING):
        return top_up
    raise refusal


def resume(attempt: Attempt) -> None:
    attempts.conclude(attempt, PAYMENTS[attempt.method].resume(attempt))


def _try(top_up: TopUp, authorization: str) -> PaymentError | ServiceUnavailable:
    """Try a credential. Return what to tell its payer, should that leave the top-up neither paid nor settling."""
    try:
        presented = protocol.read_credential(top_up, authorization)
        payments = PAYMENTS[presented.challenge.method]
        attempt = payments.prepare(top_up, presented)
    except PaymentError as problem:
        return protocol.TopUpExpiredError() if top_up.has_expired else problem

    outcome = attempts.conclude(attempt, payments.send(attempt, presented)) if attempts.begin(attempt) else None
    if not isinstance(outcome, Refused):
        outcome = Refused("A payment that was tried at the same moment has failed. Nothing was charged.")
    if outcome.cause is Cause.OUR_ACCOUNT:
        return ServiceUnavailable(f"{outcome.note} Nothing was charged, and the admins have been told.")
    if top_up.has_expired and outcome.cause is not Cause.USED_ELSEWHERE:
        return protocol.TopUpExpiredError(outcome.note)
    return protocol.problem_for(outcome)


def _reread(top_up: TopUp) -> TopUp:
    return TopUp.objects.with_status().get(pk=top_up.pk)
