import pytest
from django.test import Client
from django.utils import timezone

from egbe_site.errors import Conflict
from egbe_site.members import invitations, operator
from egbe_site.members.models import Invitation
from egbe_site.organizations.models import User
from tests.support.members import PASSWORD, Member

NEW_PASSWORD = {"password": "another long password"}


def invite(admin, email="new@example.com", role="engineer"):
    return admin.api.post("/api/invitations", {"email": email, "role": role}).json()


def test_a_link_opens_an_account_with_its_role_once(admin, client):
    url = invite(admin, "New@Example.com")["url"]
    assert client.post(url, NEW_PASSWORD, follow=True).status_code == 200
    assert admin.organization.memberships.get(user__email="new@example.com").role == "engineer"
    assert client.get("/orgs/acme/audit-log").status_code == 200
    assert Client().post(url, NEW_PASSWORD).status_code == 404


def test_a_weak_password_opens_no_account(admin, client):
    assert "too short" in client.post(invite(admin)["url"], {"password": "short"}).text
    assert User.objects.count() == 1


def test_a_link_never_takes_over_an_existing_account(admin, outsider, client):
    url = invite(admin, outsider.email.upper())["url"]
    assert client.post(url, NEW_PASSWORD).url.startswith("/accounts/login/")
    assert admin.browser.post(url, NEW_PASSWORD).status_code == 403
    with pytest.raises(Conflict):
        invitations.accept_with_new_account(token=url.split("/")[-1], **NEW_PASSWORD)

    outsider.user.refresh_from_db()
    assert outsider.user.check_password(PASSWORD)
    assert outsider.user.memberships.count() == 1


def test_an_existing_account_joins_after_signing_in_and_agreeing(admin, outsider, client):
    url = invite(admin, outsider.email)["url"]
    page = client.post(client.get(url).url, {"login": outsider.email, "password": PASSWORD}, follow=True)
    assert "Join Acme" in page.text
    assert outsider.user.memberships.count() == 1
    client.post(url)
    assert outsider.user.memberships.get(organization=admin.organization).role == "engineer"


@pytest.mark.parametrize("end", ["expired", "withdrawn", "replaced", "sender demoted", "sender removed", "added"])
def test_a_link_that_has_ended_lets_nobody_in(admin, client, end):
    sender = Member(admin.organization, "admin", "sender@example.com")
    invitation = invite(sender)
    match end:
        case "expired":
            Invitation.objects.update(expires_at=timezone.now())
        case "withdrawn":
            admin.api.delete(f"/api/invitations/{invitation['id']}")
        case "replaced":
            invite(admin, role="viewer")
        case "sender demoted":
            admin.api.put(f"/api/members/{sender.membership.pk}", {"role": "engineer"})
        case "sender removed":
            admin.api.delete(f"/api/members/{sender.membership.pk}")
        case "added":
            operator.add_user(email="new@example.com", org="acme", role="viewer")
    assert client.post(invitation["url"], NEW_PASSWORD).status_code == 404


def test_a_member_is_not_invited_again(admin, viewer):
    assert invite(admin, viewer.email)["error"]["code"] == "CONFLICT"


def test_links_are_under_the_public_url(admin, settings):
    settings.PUBLIC_URL = "https://gates.example.com"
    assert invite(admin)["url"].startswith("https://gates.example.com/join/")
