"""What can be learned of an attempt. Notes are our own words: a provider's may quote the credential."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeAlias


class Cause(Enum):
    DECLINED = auto()
    NEEDS_ACTION = auto()
    USED_ELSEWHERE = auto()
    OUR_ACCOUNT = auto()


@dataclass(frozen=True)
class Paid:
    reference: str


@dataclass(frozen=True)
class Refused:
    """It is certain that this attempt does not pay. `needs_refund` if its money arrived all the same."""

    note: str
    cause: Cause = Cause.DECLINED
    reference: str = ""
    needs_refund: bool = False


@dataclass(frozen=True)
class Unknown:
    """Money may have moved, or may yet, so nobody is asked to pay again."""

    note: str
    cause: Cause | None = None
    reference: str = ""


Outcome: TypeAlias = Paid | Refused | Unknown
