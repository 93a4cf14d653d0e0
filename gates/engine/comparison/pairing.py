"""Finds each case on the other side: by what it asks where that is known, and else by its name."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from gates.engine.reports import Status


class CaseResult(NamedTuple):
    gate: str
    suite: str
    name: str
    status: Status | None  # None: the case exists, and has no result.
    fingerprint: str = ""
    result_id: int | None = None
    flaky: bool = False

    @property
    def passed(self) -> bool | None:
        """An error counts against a case, as it does in a suite's rate. None where there is nothing to count."""
        return None if self.status in (None, Status.SKIPPED) else self.status == Status.PASSED


class Pair(NamedTuple):
    case: CaseResult  # As it is named now, or as it was last.
    before: CaseResult | None
    after: CaseResult | None


_KEYS: list[Callable[[CaseResult], Hashable]] = [
    lambda case: (case.gate, case.suite, case.name, case.fingerprint),
    lambda case: case.fingerprint and (case.gate, case.fingerprint),
    lambda case: (case.gate, case.suite, case.name),
    lambda case: case.fingerprint,
]


def pairs_of(before: Iterable[CaseResult], after: Iterable[CaseResult]) -> Iterator[Pair]:
    for key in _KEYS:
        waiting: defaultdict[Hashable, list[CaseResult]] = defaultdict(list)
        for case in before:
            waiting[key(case)].append(case)
        single = []
        for case in after:
            if (name := key(case)) and (matches := waiting.get(name)):
                yield Pair(case, matches.pop(), case)
            else:
                single.append(case)
        before, after = [case for cases in waiting.values() for case in cases], single
    yield from (Pair(case, None, case) for case in after)
    yield from (Pair(case, case, None) for case in before)
