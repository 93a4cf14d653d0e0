from tests.support.access import ADMINS, READERS, Route
from tests.support.holds import unknown

ROUTES = [
    Route("api-result-budget", GET=READERS, PUT=ADMINS),
    Route("api-holds", GET=READERS),
    Route("api-hold-reconcile", lambda world: {"pk": unknown(world.project, 5).pk}, POST=ADMINS),
    Route("billing", GET=READERS, POST=ADMINS),
    Route("billing-cap-preview", GET=ADMINS),
    Route("billing-reconcile", GET=ADMINS, POST=ADMINS),
    Route("billing-statement", GET=READERS),
    Route("billing-itemized", GET=READERS),
]
