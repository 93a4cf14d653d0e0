"""What the page of a judged result shows: each verdict, with its reason."""

from typing import Any, NamedTuple

from gates.judges.votes import Vote
from gates.runs.judging.submissions import votes_on
from gates.runs.models import Result


class Criterion(NamedTuple):
    name: str
    prompt: str
    vote: Vote


class GradedAnswer(NamedTuple):
    number: int
    is_one_of_several: bool
    answer: dict[str, Any]
    criteria: list[Criterion]


def graded_answers(result: Result) -> list[GradedAnswer]:
    judge, submission = result.run.judge, result.run.submissions.filter(case=result.case_id).first()
    if judge is None or submission is None:
        return []
    answers = submission.answers
    return [
        GradedAnswer(
            repeat + 1,
            len(answers) > 1,
            {"decision": answers[repeat].decision, "report": answers[repeat].report},
            [Criterion(name, judge.prompts[name], vote) for name, vote in votes.items()],
        )
        for repeat, votes in votes_on(submission, judge).items()
    ]
