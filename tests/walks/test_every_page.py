"""Follows links until it has seen every kind of page, in the demo and in an empty organization."""

from urllib.parse import urlsplit

import pytest
from django.urls import resolve
from playwright.sync_api import expect

from tests.support.browser import assert_accessible, assert_fits, sign_in

DOWNLOADS = (".csv", ".json")


def each_kind_of_page(page):
    waiting, seen = [page.url], {resolve(urlsplit(page.url).path).url_name}
    while waiting:
        assert page.goto(waiting.pop(0)).ok, page.url
        expect(page.locator("egbe-chart:not(:has(svg))")).to_have_count(0)
        yield resolve(urlsplit(page.url).path).url_name
        for link in page.locator("a[href]").evaluate_all("links => links.map(link => link.href)"):
            path = urlsplit(link).path
            if path.startswith("/orgs/") and not path.endswith(DOWNLOADS) and resolve(path).url_name not in seen:
                seen.add(resolve(path).url_name)
                waiting.append(link)


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
@pytest.mark.parametrize(("organization", "at_least"), [("demo", 25), ("empty", 15)])
def test_each_page_is_accessible_and_fits_the_screen(page, demo, organization, at_least, width, scheme):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    sign_in(page, demo.admin if organization == "demo" else demo.organization().admin)
    seen = []

    for name in each_kind_of_page(page):
        assert_accessible(page)
        assert_fits(page)
        seen.append(name)

    assert len(seen) >= at_least, seen
