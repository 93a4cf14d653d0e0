"""Typed reading of a case's input. It stands in for pydantic, which would slow the start of every run."""

from collections.abc import Collection
from typing import Any, TypeVar

T = TypeVar("T")

_KIND_NAMES = {bool: "true or false", dict: "an object", int: "a whole number", list: "a list", str: "text"}


class BadInput(ValueError):
    """The input cannot be decided. The message names the field."""


class Fields:
    """A JSON object that knows its place in the input. A field is required unless it is given a default."""

    def __init__(self, value: Any, place: str = "input") -> None:
        self.raw: dict[str, Any] = _checked(value, dict, place)
        self.place = place

    def __contains__(self, key: str) -> bool:
        return key in self.raw

    def text(self, key: str, default: str | None = None) -> str:
        return self._read(key, str, default)

    def flag(self, key: str) -> bool:
        return self._read(key, bool, False)

    def count(self, key: str, default: int | None = None) -> int:
        return _not_negative(self._read(key, int, default), f"{self.place}.{key}")

    def choice(self, key: str, known: Collection[str]) -> str:
        return _one_of(self.text(key), known, f"{self.place}.{key}")

    def part(self, key: str) -> "Fields":
        return Fields(self._read(key, dict, None), f"{self.place}.{key}")

    def texts(self, key: str, default: list[str] | None = None) -> list[str]:
        return [_checked(item, str, place) for item, place in self._items(key, default)]

    def counts(self, key: str) -> list[int]:
        return [_not_negative(_checked(item, int, place), place) for item, place in self._items(key)]

    def choices(self, key: str, known: Collection[str]) -> list[str]:
        return [_one_of(_checked(item, str, place), known, place) for item, place in self._items(key)]

    def parts(self, key: str) -> list["Fields"]:
        return [Fields(item, place) for item, place in self._items(key)]

    def _items(self, key: str, default: list[Any] | None = None) -> list[tuple[Any, str]]:
        return [(item, f"{self.place}.{key}[{index}]") for index, item in enumerate(self._read(key, list, default))]

    def _read(self, key: str, kind: type[T], default: T | None) -> T:
        if key in self.raw:
            return _checked(self.raw[key], kind, f"{self.place}.{key}")
        if default is None:
            raise BadInput(f"{self.place}.{key} is missing. It must be {_KIND_NAMES[kind]}.")
        return default


def _checked(value: object, kind: type[T], place: str) -> T:
    if type(value) is kind:  # Not isinstance: true is no number.
        return value
    raise BadInput(f"{place} must be {_KIND_NAMES[kind]}.")


def _not_negative(number: int, place: str) -> int:
    if number < 0:
        raise BadInput(f"{place} must be 0 or more.")
    return number


def _one_of(word: str, known: Collection[str], place: str) -> str:
    if word not in known:
        raise BadInput(f'{place} is "{word}". It must be one of: {", ".join(known)}.')
    return word
