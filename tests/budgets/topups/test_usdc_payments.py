import pytest

from tests.budgets.topups.payments import (
    FIVE_USDC,
    alerts,
    credited,
    follow_up_on_all,
    is_settling,
    problem,
    sign_transfer,
)

pytestmark = pytest.mark.usefixtures("wait")

OTHER_TOKEN = "0x20c0000000000000000000000000000000000000"
WRONG = [{"amount": 4_999_999}, {"amount": 5_000_001}, {"currency": OTHER_TOKEN}, {"recipient": "0x" + "ab" * 20}]


@pytest.mark.parametrize("wrong", WRONG, ids=str)
def test_a_transfer_of_the_wrong_amount_token_or_recipient_is_neither_sent_nor_credited(order, tempo, wrong):
    transfer = order.transfer(**wrong)

    assert problem(order.pay(order.signed(transfer))) == (402, "verification-failed")
    assert problem(order.pay(order.sent(tempo.include(transfer)))) == (402, "verification-failed")
    assert (tempo.sent, order.status, credited()) == ([], "pending", [])


def test_one_transfer_cannot_pay_for_two_top_ups(order, new_order, outsider, tempo):
    other, transfer = new_order(by=outsider), order.transfer()
    name = tempo.include(transfer)

    assert problem(other.pay(other.sent(name))) == (403, "verification-failed")
    assert order.pay(order.sent(name)).status_code == 200
    assert problem(other.pay(other.sent(name))) == (403, "verification-failed")
    assert problem(other.pay(other.signed(transfer))) == (403, "verification-failed")
    assert (other.status, credited()) == ("pending", [5_000])


def test_a_transaction_is_one_payment_whatever_it_holds_and_however_its_hash_is_spelt(order, new_order, tempo):
    other = new_order()
    name = tempo.include(sign_transfer(order.challenges["tempo"], other.challenges["tempo"]))

    assert order.pay(order.sent(name)).status_code == 200
    assert problem(other.pay(other.sent("0x" + name[2:].upper()))) == (403, "verification-failed")
    assert credited() == [5_000]


@pytest.mark.parametrize("fault", ["unfunded", "reverts"])
def test_a_transfer_that_failed_may_be_followed_by_another(order, tempo, fault):
    tempo.faults = [fault]

    assert problem(order.pay(order.signed())) == (402, "verification-failed")
    assert order.pay(order.signed(order.transfer(valid_for=20))).status_code == 200
    assert (tempo.transfers, credited()) == ([FIVE_USDC], [5_000])


def test_a_lost_reply_is_made_up_for_by_the_receipt(order, tempo):
    tempo.faults = ["reply lost"]

    assert order.pay(order.signed()).status_code == 200
    assert (tempo.transfers, credited()) == ([FIVE_USDC], [5_000])


def test_a_transfer_whose_node_went_away_is_credited_after_the_expiry(order, tempo, stripe, wait):
    tempo.faults, tempo.meanwhile = ["reply lost"], lambda: setattr(tempo, "is_down", True)
    assert is_settling(order.pay(order.signed()))
    assert is_settling(order.pay(order.card()))
    wait(hours=1)
    assert is_settling(order.pay())

    tempo.is_down = False
    wait(hours=1)
    follow_up_on_all()

    assert (order.status, len(tempo.sent), stripe.charges, credited()) == ("paid", 1, [], [5_000])


def test_a_transaction_blocks_other_payments_until_the_chain_has_passed_its_time_limit(order, tempo, wait):
    tempo.faults = ["not included"]
    assert is_settling(order.pay(order.signed()))

    wait(minutes=1)
    tempo.lag = 50
    assert is_settling(order.pay())
    tempo.lag = 0
    assert problem(order.pay()) == (402, "payment-required")


@pytest.mark.parametrize("valid_for", [None, 2**62])
def test_a_transaction_with_no_time_limit_is_never_given_up_on(order, tempo, wait, valid_for):
    tempo.faults = ["not included"]
    order.pay(order.signed(order.transfer(valid_for=valid_for)))
    wait(days=30)
    assert is_settling(order.pay())

    tempo.include(*tempo.sent)
    assert (order.pay().status_code, credited()) == (200, [5_000])


def test_a_hash_that_the_node_has_not_seen_yet_is_kept_and_looked_for(order, tempo, wait):
    name = tempo.include(order.transfer())
    receipt = tempo.receipts.pop(name)
    assert is_settling(order.pay(order.sent(name)))

    tempo.receipts[name] = receipt
    wait(seconds=10)
    follow_up_on_all()
    assert (order.status, credited()) == ("paid", [5_000])


def test_a_hash_that_never_appears_frees_the_top_up(order, wait):
    assert is_settling(order.pay(order.sent("0x" + "0" * 64)))
    wait(minutes=11)
    follow_up_on_all()

    assert (order.status, credited()) == ("pending", [])


def test_a_receipt_from_another_chain_proves_nothing(order, tempo):
    tempo.chain_id = 42431

    assert is_settling(order.pay(order.sent(tempo.include(order.transfer()))))
    assert credited() == []


@pytest.mark.parametrize("shown_as", ["hash", "transaction"])
def test_a_transfer_made_in_time_is_credited_when_shown_late(order, tempo, wait, shown_as):
    wait(minutes=29)
    transfer = order.transfer()
    name = tempo.include(transfer)
    wait(days=3)
    assert problem(order.pay()) == (410, "payment-expired")

    assert order.pay(order.sent(name) if shown_as == "hash" else order.signed(transfer)).status_code == 200
    assert (tempo.sent, credited()) == ([], [5_000])


def test_a_transaction_shown_late_is_not_sent(order, tempo, wait):
    wait(minutes=31)

    assert problem(order.pay(order.signed())) == (410, "payment-expired")
    assert (tempo.sent, order.status) == ([], "expired")


def test_a_transfer_made_late_is_not_credited_and_admins_hear_of_the_money(order, tempo, organization, wait):
    wait(minutes=31)
    name = tempo.include(order.transfer())

    assert problem(order.pay(order.sent(name))) == (410, "payment-expired")
    assert credited() == []
    assert name in alerts(organization)


@pytest.mark.parametrize("fault", ["request lost", "reply lost"])
@pytest.mark.parametrize("hours", [1, 30])
def test_a_transfer_is_recorded_with_stripe_once_however_long_that_takes(order, stripe, tempo, wait, fault, hours):
    stripe.faults = [fault]
    assert order.pay(order.signed()).status_code == 200

    for _ in range(3):
        follow_up_on_all()
        wait(hours=hours)

    assert stripe.recorded_transfers == [(*tempo.receipts, 500)]
    assert len(stripe.creations) <= 2
    assert credited() == [5_000]
