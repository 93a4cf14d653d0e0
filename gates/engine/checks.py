"""A check: a JMESPath into the answer, and one thing that must hold there."""

import math
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from egbe_site.formats.schema import Described
from gates.engine.values import quoted, same
from gates.targets.protocol import Answer

if TYPE_CHECKING:
    from jmespath.parser import ParsedResult

_WORDING = {
    "equals": "to equal",
    "contains": "to contain",
    "not_contains": "not to contain",
    "matches": "to match",
    "at_least": "to be at least",
    "at_most": "to be at most",
}
_MOST_GROWTH = 1000
_NULL = object()


class Check(Described):
    path: str = Field(min_length=1, max_length=1000)
    equals: Any = None
    contains: Any = None
    not_contains: Any = None
    matches: str = ""
    at_least: int | float = 0
    at_most: int | float = 0

    @property
    def operator(self) -> str:
        return next(name for name in _WORDING if name in self.model_fields_set)

    @property
    def operand(self) -> Any:
        return getattr(self, self.operator)

    def __str__(self) -> str:
        return f"{self.path} {_WORDING[self.operator]} {quoted(self.operand)}"

    def fault(self, answer: Answer) -> str | None:
        document = {"decision": answer.decision, "report": answer.report}
        path = _compiled_path(self.path)
        try:
            found = path.search(document)
            if found is None and self.operator == "equals" and self.equals is None:
                # JMESPath gives null for a missing key too.
                return None if path.search(_nulls_marked(document)) is _NULL else f"expected {self}, found nothing"
        except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
            return f"expected {self}, but the path cannot be followed in this answer: {str(error)[:200]}"
        if found is None or (self.operator != "equals" and _is_hollow(found) and not _is_part(found, document)):
            return f"expected {self}, found nothing"
        return None if self._holds(found) else f"expected {self}, got {quoted(found)}"

    def _holds(self, found: Any) -> bool:
        match self.operator:
            case "equals":
                return same(found, self.equals)
            case "contains":
                return _contains(found, self.contains) is True
            case "not_contains":
                return _contains(found, self.not_contains) is False
            case "matches":
                return isinstance(found, str) and bool(_compiled_pattern(self.matches).search(_utf8(found)))
            case "at_least":
                return _is_number(found) and found >= self.at_least
            case _:
                return _is_number(found) and found <= self.at_most

    @field_validator("path")
    @classmethod
    def _is_jmespath(cls, path: str) -> str:
        try:
            growth = _growth(_compiled_path(path).parsed)
        except (ValueError, RecursionError):
            raise ValueError(f'{quoted(path)} is not a JMESPath. Write one such as "report.reply".') from None
        if growth > _MOST_GROWTH:
            raise ValueError("builds too many lists and objects out of the answer. Split it into several checks.")
        return path

    @field_validator("matches")
    @classmethod
    def _is_a_pattern(cls, pattern: str) -> str:
        import re2

        try:
            _compiled_pattern(pattern)
        except re2.error as error:
            cause = error.args[0].decode(errors="replace")
            raise ValueError(f"not an RE2 pattern ({cause}). RE2 has no look-around or back-references.") from None
        return pattern

    @field_validator("at_least", "at_most", mode="before")
    @classmethod
    def _is_a_bound(cls, bound: Any) -> Any:
        if not _is_number(bound):
            raise ValueError(f"must be a number, not {quoted(bound)}.")
        return bound

    @model_validator(mode="after")
    def _states_one_thing(self) -> Self:
        if len(self.model_fields_set & _WORDING.keys()) != 1:
            operators = ", ".join(map(to_camel, _WORDING))
            raise ValueError(f"a check takes exactly one of {operators}. Write a check for each.")
        if self.operator in ("contains", "matches") and self.operand == "":
            raise ValueError(f"an empty {self.operator} holds for any text. Say what the text must have.")
        if self.operator == "not_contains" and self.operand is None:
            raise ValueError("notContains is empty, and would check nothing. Say what must be absent.")
        return self


def _contains(found: Any, wanted: Any) -> bool | None:
    """None where the question makes no sense, which fails `contains` and `notContains` alike."""
    if isinstance(found, list):
        return any(same(item, wanted) for item in found)
    if isinstance(found, str) and isinstance(wanted, str):
        return wanted in found
    return None


def _is_hollow(found: Any) -> bool:
    """Where they match nothing, `items[*].name` gives [] and `[a, b]` gives [null, null]."""
    return isinstance(found, list) and all(item is None or _is_hollow(item) for item in found)


def _is_part(found: Any, value: Any) -> bool:
    """Tells an empty list that the target sent from one that the path built."""
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return found is value or any(_is_part(found, child) for child in children)


def _growth(node: Any) -> int:
    """A bound on how many copies of the answer a path makes: each step of `[@, @] | [@, @] | …` doubles them."""
    children = [child for child in node["children"] if isinstance(child, dict)]
    own = len(children) + 1 if node["type"].startswith("multi_select") else 1
    return own * math.prod(map(_growth, children))


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _nulls_marked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _nulls_marked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_nulls_marked(item) for item in value]
    return _NULL if value is None else value


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


@lru_cache(maxsize=1024)
def _compiled_path(path: str) -> "ParsedResult":
    import jmespath

    return jmespath.compile(path)


@lru_cache(maxsize=256)
def _compiled_pattern(pattern: str) -> Any:
    """RE2 matches in linear time, so no pattern can hang a run."""
    import re2

    options = re2.Options()
    options.log_errors = False
    return re2.compile(_utf8(pattern), options)
