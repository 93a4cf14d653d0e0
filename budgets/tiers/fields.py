"""The whole numbers that budget, routing and load files are made of."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

WHOLE_BPS = 10_000
MAX_COUNT = 10**15


def _without_zero_fraction(value: Any) -> Any:
    """JSON has one kind of number, so 9.6e7 and 50000.0 are whole."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


_WHOLE = BeforeValidator(_without_zero_fraction)

Total = Annotated[int, Field(ge=0), _WHOLE]
Count = Annotated[int, Field(ge=0, le=MAX_COUNT), _WHOLE]
PositiveCount = Annotated[int, Field(ge=1, le=MAX_COUNT), _WHOLE]
Bps = Annotated[int, Field(ge=0, le=WHOLE_BPS), _WHOLE]
Pace = Annotated[int, Field(ge=1, le=WHOLE_BPS), _WHOLE]
