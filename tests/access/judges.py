from gates.judges.models import JudgeConfig
from tests.access.runs import a_run
from tests.support.access import READERS, RUNNERS, Route


def a_judge(world):
    numbers = {"version": 1, "stability_runs": 1, "max_retries": 0, "max_input_bytes": 1, "max_output_tokens": 1}
    judge = JudgeConfig.objects.create(
        organization=world.organization,
        name="tone",
        provider="main",
        model="small-1",
        fallbacks=[],
        criteria=[{"id": "polite", "prompt": "It is polite."}],
        **numbers,
    )
    return {"pk": judge.pk}


ROUTES = [
    Route("api-judge-configs", GET=READERS, POST=RUNNERS),
    Route("api-judge-config", a_judge, GET=READERS),
    Route("api-judge-estimate", POST=READERS),
    Route("api-run-verdicts", a_run, GET=READERS),
    Route("judges", GET=READERS),
    Route("judge", a_judge, GET=READERS),
    Route("judge-new", GET=RUNNERS, POST=RUNNERS),
]
