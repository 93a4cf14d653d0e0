from playwright.sync_api import expect

from tests.support.browser import assert_accessible, sign_in


def test_pages_say_so_while_no_worker_is_alive(new_server, page):
    server = new_server().start("--only", "web")
    sign_in(page, server.organization().viewer)
    banner = page.get_by_text("No worker")
    expect(banner).to_be_visible()
    assert_accessible(page)

    server.start_only("worker")
    page.reload()

    expect(banner).to_have_count(0)
