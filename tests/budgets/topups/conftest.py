from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from tests.budgets.topups.fake_stripe import FakeStripe
from tests.budgets.topups.fake_tempo import FakeTempo
from tests.budgets.topups.payments import TOP_UPS, Order, configure


@pytest.fixture
def stripe():
    with FakeStripe() as fake:
        yield fake


@pytest.fixture
def tempo():
    with FakeTempo() as fake:
        yield fake


@pytest.fixture(autouse=True)
def _pointed_at_the_fakes(settings, stripe, tempo):
    configure(settings, stripe_url=stripe.url, tempo_url=tempo.url)


@pytest.fixture
def new_order(admin, stripe):
    def create(amount_usd=5, by=admin):
        return Order(by.api.post(TOP_UPS, {"amountUsd": amount_usd}).json(), stripe, by)

    return create


@pytest.fixture
def order(new_order):
    return new_order()


@pytest.fixture
def wait():
    """`wait(minutes=31)` moves the clock of the server and the fakes, which otherwise stands still."""
    with time_machine.travel(timezone.now(), tick=False) as clock:
        yield lambda **span: clock.shift(timedelta(**span))
