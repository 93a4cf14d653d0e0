from tests.support.access import ANYONE, Route

ROUTES = [
    Route("api-schema", GET=ANYONE),
    Route("api-docs", GET=ANYONE),
]
