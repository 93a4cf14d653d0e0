from tests.support.access import READERS, Route

ROUTES = [
    Route("api-audit-log", GET=READERS),
    Route("audit-log", GET=READERS),
    Route("audit-log-export", GET=READERS),
]
