from tests.support.access import READERS, RUNNERS, Route
from tests.support.runs import queued_run


def a_release(world):
    run = queued_run(world.engineer)
    return {"project": run.project.slug, "name": run.release}


def a_suite(world):
    return {"pk": queued_run(world.engineer).gate.suites.get().pk}


ROUTES = [
    Route("overview", GET=READERS),
    Route("releases", GET=READERS),
    Route("release", a_release, GET=READERS),
    Route("release-run", a_release, POST=RUNNERS),
    Route("suites", GET=READERS),
    Route("suite", a_suite, GET=READERS),
]
