"""The `egbe` command plus tasks that leave marks on disk, so that tests can watch a real worker."""

import os
import subprocess
import sys
import time
from pathlib import Path

from celery import shared_task

from gates.cli.django_site import load_django
from gates.cli.main import main

MARKS = Path(os.environ["EGBE_HOME"], "marks")


@shared_task(name="mark")
def mark(word):
    with MARKS.open("a") as marks:
        marks.write(f"{word}\n")


@shared_task(name="hang")
def hang(word):
    """Waits on a child that, like a target, has left the process group."""
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    try:
        mark(word)
        child.wait()
    finally:
        mark(f"{word} cleaned up")


@shared_task(name="linger")
def linger(word):
    mark(word)
    while not MARKS.with_name("go").exists():
        time.sleep(0.02)
    mark(f"{word} ended")


if __name__ == "__main__":
    load_django()
    from egbe_site.celery import app
    from egbe_site.operations.wake import wake

    if "TICK_SECONDS" in os.environ:
        app.conf.beat_schedule = {
            "tick": {"task": "mark", "args": ["tick"], "schedule": float(os.environ["TICK_SECONDS"])}
        }
    if sys.argv[1] == "wake":
        for word in sys.argv[3:]:
            wake(app.tasks[sys.argv[2]], word)
    else:
        main()
