from tests.access.releases import a_release
from tests.access.runs import a_run
from tests.support.access import READERS, Route

ROUTES = [
    Route("api-run-comparison", a_run, GET=READERS),
    Route("api-release-comparison", a_release, GET=READERS),
    Route("run-comparison", a_run, GET=READERS),
    Route("release-comparison", a_release, GET=READERS),
]
