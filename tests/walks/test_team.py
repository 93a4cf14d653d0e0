"""A team's jobs in the browser, each from where its user would start."""

import json
import re

from playwright.sync_api import expect

from tests.gates.importers.files import promptfoo_log, promptfoo_row
from tests.support.browser import assert_accessible, assert_fits, sign_in
from tests.support.bundles import behavior, case, cases, suite, write_bundle


def follow(page, name):
    assert_fits(page)
    with page.expect_navigation():
        page.get_by_role("link", name=name).or_(page.get_by_role("button", name=name)).first.click()


def test_a_promptfoo_team_goes_from_its_output_file_to_a_gated_release_with_a_history(server, page, egbe, tmp_path):
    engineer = server.organization().engineer
    output = tmp_path / "output.json"
    sign_in(page, engineer)

    for release, failure_reason in [("1.0", 0), ("1.1", 1)]:
        output.write_text(json.dumps(promptfoo_log(promptfoo_row("Oslo"), promptfoo_row("Lima", failure_reason))))
        follow(page, "Runs")
        follow(page, "Import results")
        page.locator("input[type=file]").set_input_files(output)
        page.get_by_label("Project").fill("geography")
        page.get_by_label("Release").fill(release)
        page.get_by_label("Candidate").fill(f"build-{release}")
        assert_accessible(page)
        page.get_by_role("main").get_by_role("button", name="Import").click()
        expect(page.get_by_role("main")).to_contain_text("locates")

    follow(page, "Overview")
    expect(page.get_by_role("heading", name="geography 1.1 is blocked")).to_be_visible()
    follow(page, "Suites")
    expect(page.locator("egbe-chart:has(svg)")).to_have_count(1)
    for release, code in [("1.0", 0), ("1.1", 1)]:
        asked = ("--project", "geography", "--release", release, "--candidate", f"build-{release}")
        assert egbe("status", *asked, env=engineer.env).returncode == code


def test_a_release_manager_on_a_phone_sees_what_blocks_and_what_changed_and_signs_off(server, page, egbe, deployment):
    organization = server.organization()

    def build(release, candidate, late):
        given = {"name": "late"}
        refunds = suite("refunds", case("early"), case("late", script=given))
        write_bundle(deployment.folder, main=behavior(refunds), target={"python": "deployed:decide"})
        deployment.override(late={"answer": {"decision": late}})
        egbe("run", deployment.folder, "--release", release, "--candidate", candidate, env=organization.engineer.env)

    build("1.0", "c1", late="yes")
    build("1.1", "c2", late="no")
    page.set_viewport_size({"width": 360, "height": 740})
    sign_in(page, organization.release_manager)

    expect(page.get_by_role("heading", name="shop 1.1 is blocked")).to_be_in_viewport()
    follow(page, "See what blocks it")
    expect(page.locator("#blockers")).to_contain_text('expected decision "yes", got "no"')
    follow(page, "Compare")
    expect(page.get_by_role("main")).to_contain_text("1 case is newly failing")
    assert_fits(page)

    build("1.1", "c3", late="yes")
    page.go_back()
    page.reload()
    follow(page, "Review and sign off")
    page.get_by_label("Reason").fill("The late refund is fixed")
    follow(page, re.compile("^Sign off"))
    expect(page.get_by_role("heading", name="Signed off")).to_be_in_viewport()


def test_an_admin_goes_from_a_refusal_in_ci_to_a_raised_cap_and_its_audit_fact(server, page, egbe, tmp_path):
    organization = server.organization()
    admin, ci = organization.admin, organization.engineer
    cap = {"monthlyResultLimit": 5, "expectedRevision": 1, "reason": "A trial"}
    admin.api("PUT", "/api/costs/result-budget", json=cap)
    write_bundle(tmp_path, main=behavior(suite("s", *cases(4))))
    assert egbe("run", "--candidate", "c1", env=ci.env).returncode == 0
    refused = egbe("run", "--candidate", "c2", env=ci.env)
    assert refused.returncode == 3
    sign_in(page, admin)

    page.goto(re.search(r"http\S+/billing\S*", refused.stderr)[0].rstrip("."))
    expect(page.get_by_role("main")).to_contain_text("shop")
    page.get_by_label("Results per month").fill("500")
    page.get_by_label("Reason").fill("CI runs on every commit now")
    follow(page, "Save the cap")

    follow(page, "Audit log")
    expect(page.get_by_role("row").filter(has_text="CI runs on every commit now")).to_contain_text(admin.email)
    assert egbe("run", "--candidate", "c2", env=ci.env).returncode == 0
