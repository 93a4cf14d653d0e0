"""Asks every route and page, by every method, as everyone, and compares the answers with tests/access/*.py."""

import pkgutil
from contextlib import contextmanager
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse
from rest_framework.test import APIClient

from tests import access
from tests.support.access import ANYONE, ROLES, SCOPES, SIGNED_IN, Allowed
from tests.support.members import api_client

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
REFUSALS = (401, 403, 404, 405)


def walk(patterns, prefix=""):
    for pattern in patterns:
        path = prefix + str(pattern.pattern)
        if isinstance(pattern, URLResolver):
            yield from walk(pattern.url_patterns, path)
        else:
            yield pattern.name or path, path


SERVED = list(walk(get_resolver().url_patterns))
PATHS = dict(SERVED)
TABLE = [
    route for app in pkgutil.iter_modules(access.__path__) for route in import_module(f"tests.access.{app.name}").ROUTES
]


def routes(belongs):
    return pytest.mark.parametrize("route", [route for route in TABLE if belongs(route)], ids=lambda route: route.name)


def is_page(route):
    return PATHS.get(route.name, "").startswith("orgs/")


def is_for_members(route):
    return any(isinstance(who, Allowed) for who in route.methods.values())


def rules(route):
    return [(method, route.methods.get("GET" if method == "HEAD" else method)) for method in METHODS]


@pytest.fixture
def world(organization, project, viewer, engineer, release_manager, admin, outsider, settings):
    world = SimpleNamespace(**locals())
    for role in (*ROLES, "outsider"):
        _ = getattr(world, role).api, getattr(world, role).browser  # Made now, so that no rollback takes them.
    return world


@contextmanager
def rolled_back():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def ask(world, route, method, client, *, caller=None, org="acme"):
    """Make one request of fresh objects, and undo whatever it did."""
    with rolled_back():
        world.caller = caller or world.admin
        arguments = route.arguments(world)
        url = reverse(route.name, kwargs={"org": org, **arguments} if is_page(route) else arguments)
        has_body = method == "POST" or (method in ("PUT", "PATCH") and isinstance(client, APIClient))
        response = getattr(client, method.lower())(url, route.body if has_body else {})
        response.seen = b"".join(response) if response.streaming else response.content
    response.names_an_object = bool(arguments)
    assert response.status_code < 500, f"{method} {url}"
    return response


def is_sent_to_sign_in(response):
    return response.status_code == 302 and response.url.startswith(reverse("account_login") + "?next=")


def is_let_in(response):
    return response.status_code not in REFUSALS and not is_sent_to_sign_in(response)


def assert_outsider_learns_nothing(world, response, label):
    if response.names_an_object:
        assert response.status_code == 404, label
    for ours in (world.organization.slug, world.admin.email):
        assert ours.encode() not in response.seen, label


def test_every_route_has_one_row_in_the_table():
    listed, served = sorted(route.name for route in TABLE), sorted(name for name, _ in SERVED)
    missing = [name for name in served if name not in listed]
    assert not missing, f"Say in tests/access/<app>.py who may use: {', '.join(missing)}"
    assert listed == served


@routes(lambda route: is_for_members(route) and not is_page(route))
def test_an_api_route_admits_only_its_roles_with_its_scope(world, route):
    for method, who in rules(route):
        assert ask(world, route, method, APIClient()).status_code == 401, f"{method} with no key"
        assert ask(world, route, method, world.admin.browser).status_code == 401, f"{method} with a session"
        if who is None:
            assert ask(world, route, method, world.admin.api).status_code == 405, method
            continue

        for role in ROLES:
            member = getattr(world, role)
            response = ask(world, route, method, member.api, caller=member)
            assert is_let_in(response) if role in who.roles else response.status_code == 403, f"{method} as {role}"

        just_enough = api_client(world.admin.new_key([who.scope] if who.scope else []))
        assert is_let_in(ask(world, route, method, just_enough)), f"{method} with only {who.scope}"
        if who.scope:
            all_others = api_client(world.admin.new_key([scope for scope in SCOPES if scope != who.scope]))
            assert ask(world, route, method, all_others).status_code == 403, f"{method} without {who.scope}"

        assert_outsider_learns_nothing(world, ask(world, route, method, world.outsider.api), f"{method} as outsider")


@routes(is_page)
def test_a_page_admits_only_its_roles(world, route):
    for method, who in rules(route):
        assert is_sent_to_sign_in(ask(world, route, method, Client())), f"{method} signed out"
        assert is_sent_to_sign_in(ask(world, route, method, world.admin.api)), f"{method} with a key"
        assert ask(world, route, method, world.outsider.browser).status_code == 404, f"{method} as outsider"
        if who is None:
            assert ask(world, route, method, world.admin.browser).status_code == 405, method
            continue

        for role in ROLES:
            member = getattr(world, role)
            response = ask(world, route, method, member.browser, caller=member)
            assert is_let_in(response) if role in who.roles else response.status_code == 403, f"{method} as {role}"

        from_their_own_pages = ask(world, route, method, world.outsider.browser, org=world.outsider.organization.slug)
        assert_outsider_learns_nothing(world, from_their_own_pages, f"{method} under the outsider's organization")


@routes(lambda route: not is_for_members(route) and not is_page(route))
def test_a_route_outside_organizations_is_as_open_as_the_table_says(world, route):
    for method, who in route.methods.items():
        assert who in (ANYONE, SIGNED_IN)
        signed_out = ask(world, route, method, Client())
        assert is_let_in(signed_out) if who == ANYONE else is_sent_to_sign_in(signed_out), method
        if who == SIGNED_IN:
            assert is_let_in(ask(world, route, method, world.viewer.browser)), method
