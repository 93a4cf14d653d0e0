"""Reading what a provider sent back, which may be anything."""

import json
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from budgets.providers.bounds import Usage
from egbe_site.formats.parsing import nesting_exceeds
from egbe_site.formats.storable import storable

# Far past any bound, and small enough that its cost fits a database column.
MAX_TOKENS = 10**10

Tokens = Annotated[int, Field(ge=0), AfterValidator(lambda count: min(count, MAX_TOKENS))]


class Part(BaseModel):
    """The keys that we need of a part of a response. Others are ignored."""

    model_config = ConfigDict(strict=True, defer_build=True)

    @classmethod
    def read(cls, body: bytes) -> Self:
        return cls.model_validate(json_object(body.decode(errors="replace")))


def json_object(text: str) -> dict[str, Any] | None:
    """The object that the text holds, made safe to store, or None if it holds none."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return storable(value) if isinstance(value, dict) and not nesting_exceeds(value) else None


def final_usage(input_tokens: int, output_tokens: int) -> Usage:
    if not input_tokens:  # No prompt is empty: this is a server that does not count, not a free call.
        raise ValueError("The usage counts no input.")
    return Usage(input_tokens, output_tokens)
