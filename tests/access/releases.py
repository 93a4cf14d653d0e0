from gates.releases.badges import set_badge_public
from tests.support.access import ADMINS, ANYONE, DECIDERS, READERS, Route
from tests.support.runs import queued_run


def a_run(world):
    return {"pk": queued_run(world.engineer).pk}


def a_project(world):
    return {"project": queued_run(world.engineer).project.slug}


def a_release(world):
    return a_project(world) | {"name": "1.0"}


def a_sign_off(world):
    release = queued_run(world.engineer).project.releases.get()
    record = '{"project": "shop", "release": "1.0", "signOff": {"at": "2026-01-01T00:00:00Z"}}'
    sign_off = release.sign_offs.create(candidate="c1", version=release.version, record=record)
    return {"project": "shop", "name": "1.0", "pk": sign_off.pk}


def a_public_badge(world):
    set_badge_public(actor=world.admin.actor, project=world.project, public=True)
    return {"organization": world.organization.slug, "project": world.project.slug}


ROUTES = [
    Route("api-badge", a_project, GET=READERS, PUT=ADMINS),
    Route("api-release-approve", a_release, POST=DECIDERS),
    Route("api-release-waive", a_release, POST=DECIDERS),
    Route("api-release-sign-off", a_release, POST=DECIDERS),
    Route("api-release-withdraw", a_release, POST=DECIDERS),
    Route("api-release-sign-offs", a_release, GET=READERS),
    Route("api-release-record", a_sign_off, GET=READERS),
    Route("api-run-weakenings", a_run, GET=READERS),
    Route("release-badge", a_release, POST=ADMINS),
    Route("release-approve", a_release, GET=DECIDERS, POST=DECIDERS),
    Route("release-waive", lambda world: a_release(world) | {"gate": "main"}, GET=DECIDERS, POST=DECIDERS),
    Route("release-sign-off", a_release, GET=DECIDERS, POST=DECIDERS),
    Route("release-withdraw", a_release, GET=DECIDERS, POST=DECIDERS),
    Route("release-record", a_sign_off, GET=READERS),
    Route("release-record-download", a_sign_off, GET=READERS),
    Route("badge", a_public_badge, GET=ANYONE),
]
