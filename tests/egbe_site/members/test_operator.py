from functools import partial

import pytest
from django.test import Client

from egbe_site.errors import Conflict, Invalid, NotFound
from egbe_site.members import operator
from egbe_site.organizations.models import Organization, User
from tests.support.members import PASSWORD, api_client
from tests.support.threads import at_once

pytestmark = pytest.mark.django_db

SETUP = {"name": "Acme Labs", "email": "Admin@example.com", "password": PASSWORD}


def test_adding_a_user_creates_what_is_missing(client):
    added = operator.add_user(email="Lead@Example.com", org="acme", role="release_manager", with_key=True)
    assert client.login(email="lead@example.com", password=added.password)
    scopes = api_client(added.api_key).get("/api/me").json()["key"]["scopes"]
    assert scopes == ["eval:read", "runs:write", "traces:write", "releases:write"]


def test_adding_a_user_again_sets_the_role_and_keeps_the_password(viewer, client):
    added = operator.add_user(email=viewer.email, org="acme", role="engineer")
    assert (added.membership.role, added.password, added.api_key) == ("engineer", None, None)
    assert client.login(email=viewer.email, password=PASSWORD)
    assert viewer.organization.facts.get().actor == "(operator)"


@pytest.mark.parametrize("mistake", [{"email": "nobody"}, {"org": "a/b"}, {"org": "\udcff"}, {"role": "owner"}])
def test_a_mistake_creates_nothing(mistake):
    with pytest.raises(Invalid):
        operator.add_user(**{"email": "a@example.com", "org": "acme", "role": "admin", **mistake})
    assert not Organization.objects.exists()
    assert not User.objects.exists()


def test_the_operator_removes_anyone_but_the_last_admin(admin, viewer):
    operator.remove_user(email=viewer.email, org="acme")
    with pytest.raises(NotFound):
        operator.remove_user(email=viewer.email, org="acme")
    with pytest.raises(Conflict):
        operator.remove_user(email=admin.email, org="acme")


def test_a_setup_link_creates_the_first_admin_and_ends_every_link(client):
    link, spare = operator.issue_setup_link(), operator.issue_setup_link()
    assert client.post(link, SETUP, follow=True).status_code == 200
    membership = Organization.objects.get(slug="acme-labs").memberships.get()
    assert (membership.name, membership.role) == ("admin@example.com", "admin")
    assert Client().get(link).status_code == Client().get(spare).status_code == 404
    assert operator.issue_setup_link() is None


def test_only_the_printed_link_sets_up(client):
    operator.issue_setup_link()
    assert client.post("/set-up/guess", SETUP).status_code == 404


def test_a_setup_link_ends_when_the_operator_makes_an_organization(client):
    link = operator.issue_setup_link()
    operator.add_user(email="a@example.com", org="acme", role="admin")
    assert client.post(link, SETUP).status_code == 404


def test_beside_the_demo_a_setup_link_works_but_takes_nothing_of_it(admin, client):
    Organization.objects.update(is_demo=True)
    link = operator.issue_setup_link()
    assert "already has an account" in client.post(link, SETUP).text
    assert "already an organization" in client.post(link, SETUP | {"name": "Acme", "email": "a@example.com"}).text
    assert client.post(link, SETUP | {"email": "a@example.com"}).status_code == 302


@pytest.mark.django_db(transaction=True)
def test_a_setup_link_that_is_used_twice_at_once_works_once():
    set_up = partial(operator.set_up, token=operator.issue_setup_link().split("/")[-1], password=PASSWORD)
    outcomes = at_once(*[partial(set_up, name=name, slug=name, email=f"{name}@example.com") for name in "abcd"])
    assert sum(isinstance(outcome, NotFound) for outcome in outcomes) == 3
    assert Organization.objects.count() == User.objects.count() == 1
