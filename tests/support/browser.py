"""A real browser: Playwright, driving the Chromium that is on PATH."""

import pytest

from tests.support.programs import find_program

OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
TIMEOUT_MS = 60_000
WCAG_AA = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: while Playwright's event loop runs, Django's ORM and asyncio.run() refuse to."""
    from playwright.sync_api import expect, sync_playwright

    chromium = find_program("chromium", "chromium-browser", "google-chrome", package="chromium")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS)


@pytest.fixture
def console_errors():
    """What the page has logged as an error. A test that causes one on purpose checks the list, then clears it."""
    return []


@pytest.fixture
def page(browser, console_errors):
    with browser.new_context() as context:
        context.set_default_timeout(TIMEOUT_MS)
        context.on("console", lambda entry: entry.type == "error" and console_errors.append(entry.text))
        context.on("weberror", lambda failure: console_errors.append(str(failure.error)))
        yield context.new_page()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    errors = getattr(item, "funcargs", {}).get("console_errors")
    assert not errors, f"The browser's console has errors: {errors}"
    return result


def sign_in(page, member):
    """`member` has `url`, `email` and `password`."""
    page.goto(member.url)
    page.get_by_label("Email").fill(member.email)
    password = page.locator("input[type=password]")
    password.fill(member.password)
    with page.expect_navigation():
        password.press("Enter")
    assert not password.count(), page.inner_text("body")


def assert_accessible(page):
    from axe_playwright_python.sync_playwright import Axe

    results = Axe().run(page, options={"runOnly": WCAG_AA, "resultTypes": ["violations"]})
    assert not results.violations_count, f"{page.url}\n{results.generate_report()}"


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"], page.url
