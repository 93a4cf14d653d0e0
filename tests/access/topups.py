from budgets.topups.purchases import create_top_up
from tests.budgets.topups.payments import configure
from tests.support.access import ADMINS, ANYONE, Route


def turned_on(world):
    """No request in this table has a credential, so neither service is called."""
    configure(world.settings, stripe_url="http://stripe.invalid", tempo_url="http://tempo.invalid")
    return {}


def ordered(world):
    turned_on(world)
    return create_top_up(actor=world.admin.actor, amount_usd=5)


def its_token(world):
    return {"token": ordered(world).token}


ROUTES = [
    Route("api-top-ups", turned_on, body={"amountUsd": 5}, GET=ADMINS, POST=ADMINS),
    Route("api-top-up", its_token, GET=ADMINS),
    Route("api-top-up-pay", its_token, POST=ANYONE),
    Route("api-top-up-reconcile", its_token, POST=ADMINS),
    Route("top-up-reconcile", lambda world: {"pk": ordered(world).pk}, GET=ADMINS, POST=ADMINS),
]
