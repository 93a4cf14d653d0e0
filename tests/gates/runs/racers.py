"""Eight processes race every source of results against a new organization's cap. Prints what each was told."""

import json
import multiprocessing
import random
from datetime import UTC, datetime

import time_machine

from gates.cli.django_site import load_django

load_django()

from django.core.files.uploadedfile import SimpleUploadedFile  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.db import connections  # noqa: E402

from budgets.billing.ledger_check import find_differences  # noqa: E402
from budgets.results.models import Month  # noqa: E402
from egbe_site.organizations.models import Organization  # noqa: E402
from tests.support.bundles import behavior, cases, suite  # noqa: E402
from tests.support.members import Member, api_client  # noqa: E402
from tests.support.runs import push, results_file  # noqa: E402

PROCESSES = 8
MOMENTS = [datetime(2031, 1, 31, 23, 59, 59, tzinfo=UTC), datetime(2031, 2, 1, tzinfo=UTC)]
GATE_SIZES = {"large": 1100, "medium": 370}
FLAGS = {"hosted": {}, "portable": {"portable": True}, "shadow": {"shadow": True}}


def attempt(api, source, chance, candidate):
    if source == "import":
        size = chance.randrange(1, 400)
        file = SimpleUploadedFile("results.jsonl", results_file(**{f"row-{n}": "passed" for n in range(size)}))
        return size, api.post("/api/imports", {"file": file, "project": "tools", "candidate": candidate}, "multipart")
    gate = chance.choice(list(GATE_SIZES))
    request = {"candidate": candidate, "gates": [gate], **FLAGS[source]}
    return GATE_SIZES[gate], api.post("/api/projects/shop/runs", request, "json")


def race(number, key, start, told):
    api, chance, answers = api_client(key), random.Random(number), []
    start.wait()
    for moment in MOMENTS:  # No second barrier: some are in February while others are still in January.
        with time_machine.travel(moment, tick=False):
            for turn, source in enumerate(chance.sample([*FLAGS, "import"], 4)):
                size, answer = attempt(api, source, chance, f"{moment:%b}-{number}-{turn}")
                answers.append(
                    {"month": f"{moment:%Y-%m}", "source": source, "size": size, "status": answer.status_code}
                )
    told.put(answers)


if __name__ == "__main__":
    call_command("migrate", verbosity=0)
    engineer = Member(Organization.objects.create(slug="acme", name="Acme"), "engineer")
    gates = {name: behavior(suite("s", *cases(size))) for name, size in GATE_SIZES.items()}
    push(engineer, gates, target={"builtin": "egbe-v6"})
    forks = multiprocessing.get_context("fork")
    shared = engineer.key, forks.Barrier(PROCESSES), (told := forks.Queue())
    connections.close_all()
    for number in range(PROCESSES):
        forks.Process(target=race, args=(number, *shared), daemon=True).start()
    answers = [answer for _ in range(PROCESSES) for answer in told.get(timeout=240)]
    used = {f"{month.period:%Y-%m}": month.used for month in Month.objects.all()}
    print(json.dumps({"answers": answers, "used": used, "differences": list(map(str, find_differences()))}))
