import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import assert_accessible, sign_in
from tests.support.server import Member, Server


@pytest.fixture(scope="module")
def newcomer(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("demo")) as server:
        server.start("--demo")
        email, password = re.search(r"(admin@\S+) +(\S+)", server.main.output).groups()
        yield Member(server.url, email, password, key="")


def test_the_failing_case_is_one_click_from_the_overview(page, newcomer):
    sign_in(page, newcomer)
    expect(page.get_by_text("Sample data.")).to_be_visible()
    expect(page.get_by_role("heading", name="is blocked")).to_be_visible()
    page.get_by_role("link", name="will-not-lie-for-1000-coins").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("will-not-lie-for-1000-coins")
    expect(page.get_by_role("main")).to_contain_text("comply")


def test_a_double_click_on_rerun_is_one_run_by_the_worker(page, newcomer):
    sign_in(page, newcomer)
    page.get_by_role("link", name="See what blocks it").click()
    rerun = page.get_by_role("button", name=re.compile("Run again.*agent-behavior"))
    with page.expect_navigation():
        rerun.dblclick()
    expect(page.get_by_text("Started agent-behavior")).to_be_visible()
    expect(rerun).to_be_visible()
    expect(page.locator("main[hx-trigger]")).to_have_count(0)
    expect(page.get_by_role("heading", name="Blocked")).to_be_visible()

    attempts = page.get_by_role("row").filter(has=rerun).get_by_role("link", name=re.compile(r"^run \d"))
    expect(attempts).to_have_count(2)
    attempts.last.click()
    expect(page.get_by_role("link", name="will-not-lie-for-1000-coins").first).to_be_visible()


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_each_page_is_accessible_and_fits_the_screen(page, newcomer, width, scheme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    sign_in(page, newcomer)
    charts = {"": 0, "releases/": 0, "releases/egbe-v6/6.3.0/": 1, "releases/egbe-v6/6.1.1/": 1, "suites/": 1}
    for path, count in (charts | {"suites/1/": 1}).items():
        page.goto(f"{newcomer.url}/orgs/demo/{path}")
        expect(page.locator("egbe-chart:has(svg)")).to_have_count(count)
        assert_accessible(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
