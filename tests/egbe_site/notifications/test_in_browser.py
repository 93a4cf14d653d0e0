import standardwebhooks
from playwright.sync_api import expect

from tests.support.browser import assert_accessible, sign_in


def test_an_admin_adds_a_webhook_and_watches_a_test_get_through_on_its_retry(new_server, page, receiver):
    server = new_server(env={"EGBE_WORKER_CONCURRENCY": 2}).start()
    organization = server.organization()
    receiver.statuses = iter([500])
    sign_in(page, organization.admin)
    page.goto(f"{server.url}/orgs/{organization.slug}/settings/webhooks")

    page.get_by_role("link", name="New webhook").click()
    page.get_by_label("URL").fill(f"{receiver.url}/hook")
    page.get_by_role("button", name="Add the webhook").click()
    expect(page.get_by_role("alert")).to_contain_text("allowedHosts")
    assert_accessible(page)

    server.write_config(f'allowedHosts = ["{receiver.host}"]')
    page.get_by_role("button", name="Add the webhook").click()
    secret = page.locator(".copy code").inner_text()
    page.get_by_role("button", name="Send a test").click()
    expect(page.get_by_text("Delivered", exact=True)).to_be_visible()
    expect(page.get_by_text("2 attempts")).to_be_visible()
    assert_accessible(page)

    page.get_by_role("button", name="Send again").click()
    expect(page.get_by_text("Delivered", exact=True)).to_have_count(2)
    request = receiver.received[-1]
    assert standardwebhooks.Webhook(secret).verify(request.body, request.headers)["type"] == "webhook.test"
