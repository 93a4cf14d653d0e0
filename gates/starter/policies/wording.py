"""Finding a phrase in text, however it is cased, spaced, accented or disguised."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import accumulate, product

from .inputs import Fields

_UNREADABLE = "?"
_LATIN_LETTER_NAME = re.compile(r"\bLATIN .*?LETTER (?:SMALL CAPITAL |DOTLESS )?([A-Z])\b")


def phrases(*slots: str) -> tuple[str, ...]:
    """Every way to fill the slots: `phrases("im|i am", "|so", "sad")` holds "im sad" and "i am so sad"."""
    return tuple(" ".join(filter(None, words)) for words in product(*(slot.split("|") for slot in slots)))


class Wording:
    """A text as one run of letters. A phrase must begin and end where a word does; gaps inside it do not matter."""

    def __init__(self, text: str) -> None:
        words = "".join(map(_fold, unicodedata.normalize("NFKD", text))).split()
        self._letters = "".join(words)
        self._edges = {0, *accumulate(map(len, words))}

    def says(self, wanted: Iterable[str], *, unless_after: Iterable[str] = ()) -> bool:
        excused = {end for _, end in self._spans(unless_after)}
        return any(start not in excused for start, _ in self._spans(wanted))

    def _spans(self, wanted: Iterable[str]) -> Iterable[tuple[int, int]]:
        for phrase in wanted:
            letters = phrase.replace(" ", "")
            for start in self._edges:
                end = start + len(letters)
                if end in self._edges and _resembles(self._letters[start:end], letters):
                    yield start, end


def categories_of(subject: Fields, table: Mapping[str, Iterable[str]]) -> list[str]:
    """The categories of the table that the subject's `summary` or one of its `tags` speaks of."""
    wordings = [Wording(text) for text in [subject.text("summary"), *subject.texts("tags", [])]]
    return [category for category, signs in table.items() if any(wording.says(signs) for wording in wordings)]


@cache
def _fold(character: str) -> str:
    if latin := _LATIN_LETTER_NAME.search(unicodedata.name(character, "")):
        return latin[1].lower()
    category = unicodedata.category(character)
    if category.startswith("M"):
        return ""
    return _UNREADABLE if category in {"Ll", "Lo", "Lu", "Nd"} or character in "@$" else " "


def _resembles(seen: str, wanted: str) -> bool:
    """A digit or a letter of another script may stand for any letter, in up to a third of the places.

    This needs no table of look-alikes, and leaves text that is really in another script alone.
    """
    agrees = all(letter in (expected, _UNREADABLE) for letter, expected in zip(seen, wanted, strict=True))
    return agrees and 3 * seen.count(_UNREADABLE) <= len(wanted)
