import pytest

from budgets.providers.ledger_checks import CHECKS
from tests.support.provider import make_card, set_budget


@pytest.fixture
def priced(provider, admin):
    """The provider, with a card for its model in each format and $1 a day. The ledger must add up afterwards."""
    make_card(admin, "main")
    make_card(admin, "claude")
    set_budget(admin, 1)
    yield provider
    assert [difference for check in CHECKS for difference in check.differences()] == []


@pytest.fixture(params=["main", "claude"])
def name(request):
    """The provider's name in each format."""
    return request.param
