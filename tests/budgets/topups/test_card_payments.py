import pytest
from django.db import connections

from tests.budgets.topups.payments import alerts, credential, credited, follow_up_on_all, is_settling, problem
from tests.support.threads import at_once

pytestmark = pytest.mark.usefixtures("wait")


def test_a_repeated_pay_call_answers_the_same_and_charges_nothing(new_order, stripe, tempo, wait):
    order = new_order(25)
    card = order.card()
    first = order.pay(card)
    wait(hours=1)

    for authorization in card, order.card(), order.signed(), "Payment %%%", None:
        again = order.pay(authorization)
        assert (again.status_code, again.json(), again["Payment-Receipt"]) == (
            200,
            first.json(),
            first["Payment-Receipt"],
        )
    assert (first.json()["status"], bool(first.json()["paidAt"])) == ("paid", True)
    assert (len(stripe.creations), stripe.charges, tempo.sent, credited()) == (1, [2_500], [], [25_000])


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("with_usdc", [0, 10])
def test_twenty_simultaneous_payments_make_one_charge(order, stripe, tempo, with_usdc):
    payments = [order.card() for _ in range(20 - with_usdc)]
    payments += [order.signed(order.transfer(valid_for=25 + n)) for n in range(with_usdc)]

    answers = at_once(*(lambda payment=payment: order.pay(payment) for payment in payments))

    assert all(answer.status_code == 200 or is_settling(answer) for answer in answers)
    assert (len(stripe.creations) + len(tempo.sent), len(stripe.charges + tempo.transfers)) == (1, 1)
    assert credited() == [5_000]


@pytest.mark.django_db(transaction=True)
def test_the_attempt_is_committed_and_no_transaction_is_open_while_stripe_is_called(order, stripe):
    ours, seen = connections["default"], []
    stripe.meanwhile = lambda: seen.extend([ours.in_atomic_block, *at_once(lambda: order.status)])

    order.pay(order.card())

    assert seen == [False, "settling"]


def test_the_sdk_sends_no_telemetry_and_does_not_retry_by_itself(order, stripe):
    stripe.faults = ["request lost"]
    order.pay(order.card())
    assert len(stripe.creations) == 1

    order.pay()
    assert "telemetry" not in str(stripe.headers_seen).lower()


@pytest.mark.parametrize(
    ("card", "kind", "left_as"),
    [("declined", "verification-failed", "requires_payment_method"), ("3ds", "payment-action-required", "canceled")],
)
def test_a_refused_card_may_be_followed_by_another(order, stripe, card, kind, left_as):
    assert problem(order.pay(order.card(card))) == (402, kind)
    assert ([intent["status"] for intent in stripe.intents.values()], order.status) == ([left_as], "pending")

    assert order.pay(order.card()).status_code == 200
    assert (stripe.charges, credited()) == ([500], [5_000])


def test_an_unknown_token_is_the_payers_problem(order, organization):
    answer = order.pay(credential(order.challenges["stripe"], spt="spt_unknown"))

    assert (problem(answer), alerts(organization), credited()) == ((402, "verification-failed"), "", [])


def test_a_payment_that_its_cardholder_could_still_complete_blocks_another(order, stripe):
    stripe.can_cancel = False
    assert is_settling(order.pay(order.card("3ds")))
    assert is_settling(order.pay(order.card()))
    assert len(stripe.creations) == 1

    stripe.can_cancel = True
    assert order.pay(order.card()).status_code == 200
    assert [intent["status"] for intent in stripe.intents.values()] == ["canceled", "succeeded"]


@pytest.mark.parametrize("fault", ["reply lost", "request lost", "500 after charging", "429"])
@pytest.mark.parametrize("learner", ["a retry with another token", "the sweep"])
def test_an_unknown_outcome_ends_in_one_charge_under_one_key(order, stripe, wait, fault, learner):
    stripe.faults = [fault]
    assert is_settling(order.pay(order.card()))
    assert credited() == []

    if learner == "the sweep":
        wait(seconds=10)
        follow_up_on_all()
    else:
        order.pay(order.card())

    assert (order.status, len(set(stripe.creations)), stripe.charges, credited()) == ("paid", 1, [500], [5_000])


def test_a_decline_whose_reply_was_lost_frees_the_top_up(order, stripe):
    stripe.faults = ["reply lost"]
    assert is_settling(order.pay(order.card("declined")))

    assert problem(order.pay()) == (402, "payment-required")


@pytest.mark.parametrize(
    ("ending", "status", "credits_"), [("succeeded", "paid", [5_000]), ("canceled", "expired", [])]
)
def test_a_processing_payment_is_followed_past_the_expiry(order, stripe, organization, wait, ending, status, credits_):
    assert is_settling(order.pay(order.card("slow")))
    wait(hours=2)
    assert is_settling(order.pay(order.card()))
    assert "is still settling" in alerts(organization)

    stripe.finish_processing(ending)
    wait(minutes=30)
    follow_up_on_all()

    assert (order.status, len(stripe.creations), credited(), alerts(organization)) == (status, 1, credits_, "")


@pytest.mark.parametrize(
    ("fault", "status", "charges"), [("reply lost", "paid", [500]), ("request lost", "expired", [])]
)
def test_an_attempt_older_than_its_key_is_looked_up_and_never_sent_again(order, stripe, wait, fault, status, charges):
    stripe.faults = [fault]
    order.pay(order.card())
    stripe.add_other_sales(150)
    wait(hours=25)

    follow_up_on_all()

    assert (order.status, len(stripe.creations), stripe.charges) == (status, 1, charges)
    assert credited() == [5_000] * len(charges)


def test_a_500_stays_unknown_until_stripe_can_no_longer_act_on_it(order, stripe, wait):
    stripe.faults = ["500"]
    assert is_settling(order.pay(order.card()))
    assert is_settling(order.pay(order.card()))

    wait(hours=24)
    assert problem(order.pay()) == (410, "payment-expired")
    assert (stripe.charges, credited()) == ([], [])


@pytest.mark.parametrize(("name", "value"), [("key", "sk_test_rolled"), ("has_machine_payments", False)])
def test_a_fault_of_the_stripe_account_is_503_and_admins_are_told(order, stripe, organization, name, value):
    right = getattr(stripe, name)
    setattr(stripe, name, value)

    for answer in order.pay(order.card()), order.pay(order.card()):
        assert (answer.status_code, answer.json()["error"]["code"]) == (503, "SERVICE_UNAVAILABLE")
    assert alerts(organization).count("Top-ups cannot be paid for") == 1
    assert order.status == "pending"

    setattr(stripe, name, right)
    assert (order.pay(order.card()).status_code, alerts(organization)) == (200, "")


def test_a_key_that_is_refused_after_a_lost_reply_proves_nothing(order, stripe, organization):
    stripe.faults = ["reply lost"]
    order.pay(order.card())
    right, stripe.key = stripe.key, "sk_test_rolled"

    assert is_settling(order.pay(order.card()))
    assert "Stripe answered 401" in alerts(organization)

    stripe.key = right
    assert (order.pay().status_code, stripe.charges, credited()) == (200, [500], [5_000])


@pytest.mark.django_db(transaction=True)
def test_a_charge_that_outlasts_its_lease_is_still_made_and_credited_once(order, stripe, wait):
    def take_over():
        wait(minutes=5)
        seen.extend(at_once(lambda: order.pay(order.card()).status_code))

    seen, stripe.meanwhile = [], take_over

    assert order.pay(order.card()).status_code == 200
    assert (seen, len(set(stripe.creations)), stripe.charges, credited()) == ([200], 1, [500], [5_000])


def test_a_pack_is_not_credited_without_its_audit_fact(order, stripe, wait, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr("egbe_site.audit.services.storable", lambda value: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            order.pay(order.card())
    assert (order.status, credited()) == ("settling", [])

    wait(minutes=1)
    follow_up_on_all()
    assert (order.status, stripe.charges, credited()) == ("paid", [500], [5_000])
