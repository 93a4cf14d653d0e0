"""Comparing and quoting the JSON values in an answer."""

import json
from collections.abc import Iterator
from typing import Any

_LONGEST_QUOTE = 200


def same(left: Any, right: Any) -> bool:
    """Equality as JSON means it: 1 is 1.0, and true is not 1."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(value, right[key]) for key, value in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def strings_in(value: Any) -> Iterator[str]:
    """Every string value at any depth. Keys are not values."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def quoted(value: Any) -> str:
    # A lone surrogate becomes its JSON escape.
    text = json.dumps(value, ensure_ascii=False, default=str).encode(errors="backslashreplace").decode()
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"
