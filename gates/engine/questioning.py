"""Puts cases to a target, each as often as its suite repeats it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gates.engine.suites import Case, Suite
from gates.targets.protocol import Answer, Question, Target


class Questioning:
    def __init__(self, cases: Sequence[tuple[Suite, Case]]) -> None:
        self.cases = cases
        self.handed = 0  # How many cases the target has been given. Another thread may read it.
        self.stop_handing = False  # Another thread may set it. The cases already given are still answered.
        self._case_of_question: list[int] = []

    def answers(self, target: Target) -> Iterator[tuple[int, list[Answer]]]:
        """Yields each case's index and all of its answers, in the order in which the cases end."""
        answers: defaultdict[int, list[Answer]] = defaultdict(list)
        for question, answer in target.ask(self._questions()):
            index = self._case_of_question[question]
            answers[index].append(answer)
            if len(answers[index]) == self.cases[index][0].repeats:
                yield index, answers.pop(index)

    def _questions(self) -> Iterator[Question]:
        for index, (suite, case) in enumerate(self.cases):
            if self.stop_handing:
                return
            self.handed += 1
            for _ in range(suite.repeats):
                self._case_of_question.append(index)
                yield suite.question(case)
