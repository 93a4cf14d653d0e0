"""Puts cases to a target and judges each as soon as its answers are in."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from gates.engine.reports import Outcome
from gates.engine.suites import Case, Suite
from gates.targets.protocol import Answer, Question, Target

LOG_LINES = 500
_LONGEST_LOG_LINE = 2000


class TargetLog:
    """The last lines that a target printed, apart from its answers."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=LOG_LINES)

    def __call__(self, line: str) -> None:
        self._lines.append(line[:_LONGEST_LOG_LINE])

    @property
    def lines(self) -> list[str]:
        return list(self._lines.copy())


def ask_cases(target: Target, cases: Sequence[tuple[Suite, Case]]) -> Iterator[tuple[int, Outcome]]:
    """Yields each case's index and outcome, in the order in which they end."""
    case_of_question: list[int] = []

    def questions() -> Iterator[Question]:
        for index, (suite, case) in enumerate(cases):
            for _ in range(suite.repeats):
                case_of_question.append(index)
                yield suite.question(case)

    answers: defaultdict[int, list[Answer]] = defaultdict(list)
    for question, answer in target.ask(questions()):
        index = case_of_question[question]
        suite, case = cases[index]
        answers[index].append(answer)
        if len(answers[index]) == suite.repeats:
            yield index, suite.judge(case, answers.pop(index))
