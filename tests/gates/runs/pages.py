"""Reads a page as its user would."""

import html
import re


def source(member, target, **query):
    response = member.browser.get(target if isinstance(target, str) else target.get_absolute_url(), query)
    assert response.status_code == 200
    return response.content.decode()


def words(markup):
    shown = re.sub(r"<script.*?</script>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", shown)).split())


def read(member, target, card=None, **query):
    """The words of the page, or of the card with that id."""
    markup = source(member, target, **query)
    return words(re.search(rf'<section[^>]* id="{card}".*?</section>', markup, re.DOTALL)[0] if card else markup)


def listed(member, target, kind, **query):
    """The heading of each row that stands for a run or a result."""
    rows = re.findall(rf'<tr id="{kind}-\d+">.*?<a [^>]*>(.*?)</a>', source(member, target, **query), re.DOTALL)
    return list(map(html.unescape, rows))
