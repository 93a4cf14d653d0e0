"""No process is left behind. The `bundle` fixture checks that once more after every test."""

import os
import signal
import subprocess
import sys

import pytest

# Its descendants hold its pipes. Only Linux lets us find the one that leaves the process group.
PARENT = """
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    for detached in (False, sys.platform == "linux"):
        note("descendants", subprocess.Popen(["sleep", "600"], start_new_session=detached).pid)

    def handle(id, input):
        if input == "crash":
            os._exit(1)
        if input == "hang":
            time.sleep(600)
        say(id=id, decision=input)
"""
CALLER = """
import os, sys
from pathlib import Path
from gates.targets.definitions import TargetDefinition
from gates.targets.protocol import Launch, Question
from gates.targets.registry import open_target
import signal; signal.signal(signal.SIGINT, signal.default_int_handler)

definition = TargetDefinition(command=[sys.executable, "agent.py"])
with open_target(definition, Launch(Path(sys.argv[1]), os.environ, print)) as target:
    list(target.ask([Question("decide", "hang")]))
"""


def test_descendants_neither_hide_a_crash_nor_outlive_the_target(bundle):
    bundle.command(PARENT, concurrency=1)
    decisions = bundle.decisions("a", "crash", "b")
    assert decisions == ["a", "The target exited with code 1 before it answered.", "b"]
    assert len(bundle.notes("descendants")) == 4
    assert bundle.survivors() == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_caller(bundle, ending):
    bundle.command(PARENT)
    with subprocess.Popen([sys.executable, "-c", CALLER, bundle.directory], start_new_session=True) as caller:
        try:
            bundle.wait_until(lambda: bundle.notes("asked"))
            assert len(bundle.survivors()) == 3
        finally:
            os.killpg(caller.pid, ending)
    bundle.wait_until(lambda: not bundle.survivors())


def test_a_stop_ends_a_slow_case_and_its_process(bundle):
    bundle.command(PARENT, timeoutSeconds=600, retries=1)
    bundle.stop_when(lambda: bundle.notes("asked"))
    with bundle.open() as target:
        assert list(target.ask(bundle.questions("hang", "a"))) == []
        assert bundle.survivors() == []


def test_cases_that_a_consumer_abandoned_do_not_reach_the_next_ask(bundle):
    bundle.command(PARENT)
    with bundle.open() as target:
        next(target.ask(bundle.questions("a", "hang")))
        assert [(index, answer.decision) for index, answer in target.ask(bundle.questions("b"))] == [(0, "b")]


def test_a_target_may_tidy_up_but_not_linger(bundle):
    bundle.command("""
        import atexit
        atexit.register(lambda: (print("traces sent", flush=True), time.sleep(600)))
        def handle(id, input): say(id=id, decision=input)
    """)
    assert bundle.decisions("a") == ["a"]
    assert bundle.log == ["traces sent"]
