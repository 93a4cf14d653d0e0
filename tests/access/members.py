from egbe_site.members import invitations, keys, memberships, operator
from egbe_site.organizations.models import Organization
from tests.support.access import ADMINS, ANYONE, MEMBERS, READERS, SIGNED_IN, Route


def service_account(world):
    return memberships.add_service_account(actor=world.admin.actor, name="ci", role="engineer").pk


def member_id(world):
    return {"member_id": service_account(world)}


def invitation(world):
    return invitations.invite(actor=world.admin.actor, email="new@example.com", role="viewer")


def invitation_id(world):
    return {"pk": invitation(world).invitation.pk}


def callers_key(world):
    return {"pk": keys.create_key(actor=world.caller.actor, name="laptop").key.pk}


def setup_token(world):
    Organization.objects.update(is_demo=True)
    return {"token": operator.issue_setup_link().split("/")[-1]}


def join_token(world):
    return {"token": invitation(world).path.split("/")[-1]}


ROUTES = [
    Route("api-me", GET=MEMBERS),
    Route("api-members", GET=READERS),
    Route(
        "api-member", lambda world: {"pk": service_account(world)}, body={"role": "viewer"}, PUT=ADMINS, DELETE=ADMINS
    ),
    Route("api-service-accounts", POST=ADMINS),
    Route("api-invitations", GET=ADMINS, POST=ADMINS),
    Route("api-invitation", invitation_id, DELETE=ADMINS),
    Route("api-key-list", GET=ADMINS, POST=ADMINS),
    Route("api-key", callers_key, DELETE=ADMINS),
    Route("members", GET=READERS),
    Route("member-role", member_id, body={"role": "viewer"}, POST=ADMINS),
    Route("member-remove", member_id, POST=ADMINS),
    Route("service-key-new", member_id, GET=ADMINS, POST=ADMINS),
    Route("service-account-new", GET=ADMINS, POST=ADMINS),
    Route("invitation-new", GET=ADMINS, POST=ADMINS),
    Route("invitation-withdraw", invitation_id, POST=ADMINS),
    Route("api-keys", GET=MEMBERS),
    Route("key-new", GET=MEMBERS, POST=MEMBERS),
    Route("key-revoke", callers_key, POST=MEMBERS),
    Route("home", GET=SIGNED_IN),
    Route("set-up", setup_token, GET=ANYONE, POST=ANYONE),
    Route("join", join_token, GET=ANYONE, POST=ANYONE),
    Route("account_login", GET=ANYONE, POST=ANYONE),
    Route("sso", GET=ANYONE),
    Route("openid_connect_callback", GET=ANYONE),
    Route("account_logout", GET=ANYONE, POST=ANYONE),
    Route("account_change_password", GET=SIGNED_IN, POST=SIGNED_IN),
    Route("account_reset_password", GET=ANYONE, POST=ANYONE),
    Route("account_reset_password_done", GET=ANYONE),
    Route("account_reset_password_from_key", lambda world: {"uidb36": "1", "key": "x"}, GET=ANYONE, POST=ANYONE),
    Route("account_reset_password_from_key_done", GET=ANYONE),
]
