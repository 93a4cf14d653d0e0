"""Links in an answer. The model's text stays text, but for the addresses of pages that a tool gave it."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_LINK = re.compile(
    r"\[(?P<label>[^\[\]\n]{1,200})\]\((?P<target>[^\s()]{1,500})\)|(?<![\w/.:])(?P<path>/orgs/[^\s()\[\]<>\"'`*]*[\w/])"
)


class Span(NamedTuple):
    text: str
    path: str = ""


def cited(answer: str, pages: Mapping[str, str]) -> dict[str, str]:
    """Those of the pages, as titles by path, that the answer links to."""
    return {span.path: pages[span.path] for span in spans(answer, pages) if span.path}


def spans(answer: str, pages: Mapping[str, str]) -> Iterator[Span]:
    position = 0
    for match in _LINK.finditer(answer):
        if (path := match["target"] or match["path"]) in pages:
            yield Span(answer[position : match.start()])
            yield Span(match["label"] or pages[path], path)
            position = match.end()
    yield Span(answer[position:])
