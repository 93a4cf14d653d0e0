import json

from playwright.sync_api import expect

from tests.gates.releases.team import of_cases
from tests.support.browser import assert_accessible, sign_in
from tests.support.bundles import write_bundle
from tests.support.runs import WRONG


def test_a_release_goes_from_blocked_to_signed_off_and_the_audit_log_tells_the_story(server, egbe, deployment, page):
    organization = server.organization()
    engineer, manager = organization.engineer, organization.release_manager

    def run(candidate, cases):
        write_bundle(deployment.folder, main=of_cases(cases), target={"python": "deployed:decide"})
        egbe("run", deployment.folder, "--release", "1.0", "--candidate", candidate, env=engineer.env)

    def decide(link, button, reason):
        page.get_by_role("link", name=link).click()
        page.get_by_label("Reason").fill(reason)
        assert_accessible(page)
        page.get_by_role("button", name=button).click()

    deployment.override(b=WRONG)
    run("c1", "abc")
    sign_in(page, manager)
    page.get_by_role("link", name="shop 1.0").first.click()
    expect(page.locator("#blockers")).to_contain_text('expected decision "yes", got "wrong"')

    deployment.override()
    run("c2", "ab")
    page.reload()
    expect(page.locator("#weakenings")).to_contain_text("main/s: 1 case removed")
    assert_accessible(page)
    decide("Review and approve", "Approve", "Case c was a duplicate")
    decide("Review and sign off", "Sign off", "The fix holds")
    expect(page.get_by_role("heading", name="Signed off")).to_be_visible()

    page.get_by_role("link", name="Evidence record").click()
    expect(page.locator("#caveats")).to_contain_text("The earlier candidate c1 failed")
    assert_accessible(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download JSON").click()
    assert json.loads(download.value.path().read_text())["candidate"] == "c2"

    page.get_by_role("link", name="Audit log").click()
    expect(page.locator("main")).to_contain_text("The fix holds")
    facts = reversed(manager.api("GET", "/api/audit-log").json()["data"])
    story = [(fact["action"], fact["actor"]) for fact in facts if fact["action"].startswith(("bundle", "r"))]
    assert story == [
        *[("bundle.pushed", engineer.email), ("run.started", engineer.email)] * 2,
        ("release.bundle_approved", manager.email),
        ("release.signed_off", manager.email),
    ]
