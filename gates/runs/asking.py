"""A hosted shard: its cases go to the target, and the outcomes are stored as they come."""

import time
from collections import deque

from django.conf import settings
from django.db.models import Max

from egbe_site.formats.storable import storable_text
from gates.engine.questioning import Questioning
from gates.engine.reports import Outcome
from gates.engine.target_log import TargetLog
from gates.runs.hosting import hosted_target
from gates.runs.leases import Lease
from gates.runs.models import RunStatus, Shard
from gates.runs.recording import record_results
from gates.suites.models import Case
from gates.targets.definitions import TargetDefinition
from gates.targets.protocol import Launch, TargetDidNotStart
from gates.targets.registry import open_target


class Asking:
    """Asks the shard's cases that have no result yet. After a turn, it gives way to a run that is still waiting."""

    def __init__(self, lease: Lease) -> None:
        self.lease = lease
        self.cases = _open_cases(lease.shard)
        self.questioning = Questioning([(case.suite.definition, case.definition) for case in self.cases])
        self.outcomes: deque[tuple[Case, Outcome]] = deque()
        self.log = TargetLog()
        self.stored: dict[str, int | str] = {}
        self.turn_ends = time.monotonic() + settings.EGBE_LEASE_SECONDS / 3

    def run(self) -> None:
        hosted = hosted_target(run := self.lease.shard.run)
        launch = Launch(hosted.directory, hosted.environment, self.log, run.candidate, self.lease.stop)
        try:
            self.lease.hold_during(lambda: self._ask(hosted.definition, launch), on_tick=self._tick)
        except TargetDidNotStart:
            self.questioning.handed = 0
            raise
        finally:
            self._store()
        if self.questioning.stop_handing:
            self._put_back(self.cases[self.questioning.handed :])

    def _ask(self, definition: TargetDefinition, launch: Launch) -> None:
        with open_target(definition, launch) as target:
            for index, answers in self.questioning.answers(target):
                suite, case = self.questioning.cases[index]
                self.outcomes.append((self.cases[index], suite.judge(case, answers)))

    @property
    def _handed(self) -> int:
        return len(self.lease.shard.case_ids) - len(self.cases) + self.questioning.handed

    def _tick(self) -> None:
        self._store()
        # Cases that a dead worker had handed out are paid for here, so they stay here.
        if time.monotonic() > self.turn_ends and self.questioning.handed and self._handed >= self.lease.shard.handed:
            self.questioning.stop_handing |= Shard.objects.claimable().filter(run__status=RunStatus.QUEUED).exists()

    def _put_back(self, cases: list[Case]) -> None:
        """They become the run's last shard."""
        shard, rest = self.lease.shard, [case.pk for case in cases]
        with self.lease.writing() as run:
            if rest and run.is_active and not (run.report and run.report.problems):
                Shard.objects.filter(pk=shard.pk).update(case_ids=sorted(set(shard.case_ids) - set(rest)))
                run.shards.create(number=run.shards.aggregate(last=Max("number"))["last"] + 1, case_ids=rest)

    def _store(self) -> None:
        shard = self.lease.shard
        outcomes = [self.outcomes.popleft() for _ in range(len(self.outcomes))]
        handed = max(shard.handed, self._handed)
        state: dict[str, int | str] = {"handed": handed, "log": storable_text("\n".join(self.log.lines))}
        if outcomes or state != self.stored:
            with self.lease.writing() as run:
                record_results(run, outcomes)
                Shard.objects.filter(pk=shard.pk).update(**state)
            self.stored = state


def _open_cases(shard: Shard) -> list[Case]:
    answered = set(shard.run.results.filter(case__in=shard.case_ids).values_list("case", flat=True))
    suites = {suite.pk: suite for suite in shard.run.gate.suites.all()}
    cases = list(Case.objects.filter(pk__in=[pk for pk in shard.case_ids if pk not in answered]))
    for case in cases:
        case.suite = suites[case.suite_id]
    return cases
