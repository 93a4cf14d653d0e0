"""Which of a candidate's results counts for a case. There is no retrying until green."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gates.engine.fingerprints import Identity
from gates.engine.reports import Status


class Record(NamedTuple):
    """One stored result. A lower id is an earlier result."""

    id: int
    run: int
    identity: Identity
    status: Status
    counts: Mapping[str, int] | None = None


class CaseStanding(NamedTuple):
    record: Record | None  # The result that counts.
    flaky: bool = False  # It has both passed and failed.
    stale: bool = False  # It was answered, but only as it was defined before.


class History:
    """Every result of one candidate, whatever its gate, release or bundle version."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._own: defaultdict[str, list[Record]] = defaultdict(list)
        self._failures: defaultdict[str, dict[tuple[int, str], Record]] = defaultdict(dict)
        self._answered: set[str] = set()
        for record in sorted(records, key=lambda record: record.id):
            subject, terms, fingerprint = record.identity
            self._own[fingerprint].append(record)
            if record.status != Status.ERROR:
                self._answered.add(subject)
            if record.status == Status.FAILED:
                self._failures[subject].setdefault((record.run, terms), record)

    def standing(self, case: Identity, *, any_failure_counts: bool) -> CaseStanding:
        own = self._own.get(case.fingerprint, [])
        answers = [record for record in own if record.status != Status.ERROR]
        flaky = len({record.status for record in answers}) > 1
        # A failure stays with a case that has only become stricter. Where some failures are allowed, it does not
        # spread to a look-alike that has an answer of its own from the same run.
        answered_in = set() if any_failure_counts else {record.run for record in answers}
        answers += [
            failure
            for failure in self._failures.get(case.subject, {}).values()
            if failure.run not in answered_in and case.demands_all_of(failure.identity)
        ]
        if any_failure_counts:
            answers = [record for record in answers if record.status == Status.FAILED] or answers
        if answers:
            return CaseStanding(min(answers, key=lambda record: record.id), flaky)
        return CaseStanding(own[-1]) if own else CaseStanding(None, stale=case.subject in self._answered)
