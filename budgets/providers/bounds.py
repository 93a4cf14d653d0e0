"""The most that a call can cost, and what it did cost. Amounts are whole micro-USD, rounded up."""

import math
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

MICRO = 10**6
NANO = 10**9


@dataclass(frozen=True)
class Usage:
    input_tokens: int
    output_tokens: int


@dataclass(frozen=True)
class Prices:
    """Rates are nano-USD per million tokens, so that any published price is a whole number."""

    input_rate: int
    output_rate: int
    overhead_tokens: int

    def cost(self, usage: Usage) -> int:
        exact = usage.input_tokens * self.input_rate + usage.output_tokens * self.output_rate
        return math.ceil(Fraction(exact, NANO))

    def bound(self, input_bytes: int, output_cap: int) -> int:
        """No token is shorter than a byte, and the overhead covers what the provider adds to a prompt."""
        return self.cost(Usage(input_bytes + self.overhead_tokens, output_cap))

    def covers(self, other: "Prices") -> bool:
        return (
            self.input_rate >= other.input_rate
            and self.output_rate >= other.output_rate
            and self.overhead_tokens >= other.overhead_tokens
        )


def text_bytes(text: str) -> int:
    """Some tokenizers normalize first, which can turn one character into eighteen."""
    return max(len(text.encode()), len(unicodedata.normalize("NFKC", text).encode()))


def to_units(usd: Decimal, per_usd: int = MICRO) -> int:
    return math.ceil(Fraction(usd) * per_usd)


def to_usd(units: int, per_usd: int = MICRO) -> Decimal:
    return Decimal(units) / per_usd
