import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from egbe_site.operations.models import HEARTBEAT_LIFETIME
from tests.support.cli import environment
from tests.support.waiting import free_port, is_running, wait_until

COMMAND = (sys.executable, Path(__file__).with_name("egbe_with_tasks.py"))


@pytest.fixture
def install(new_server):
    return lambda **env: new_server(env=env, command=COMMAND)


def wake(server, task, *words):
    command = [*COMMAND, "wake", task, *words]
    return subprocess.run(command, env=environment(**server.env), capture_output=True, text=True, check=True)


def marks(server):
    path = server.home / "marks"
    return path.read_text().splitlines() if path.exists() else []


def queued(server):
    return [path for path in (server.home / "broker").rglob("*") if path.is_file()]


def test_two_workers_under_load_run_every_task_once(install):
    server = install().start()
    server.start_only("worker")
    batches = [[f"{sender}-{number}" for number in range(300)] for sender in "abc"]

    with ThreadPoolExecutor() as senders:
        list(senders.map(lambda words: wake(server, "mark", *words), batches))

    wait_until(lambda: len(marks(server)) >= 900)
    assert sorted(marks(server)) == sorted(word for words in batches for word in words)
    wait_until(lambda: not queued(server))


def test_messages_wait_for_a_worker_and_keep_their_order(install):
    server = install(EGBE_WORKER_CONCURRENCY=1)
    words = [str(number) for number in range(20)]
    wake(server, "mark", *words)
    (queued(server)[0].parent / "0-left-empty-by-a-power-cut.json").touch()

    server.start_only("worker")

    wait_until(lambda: len(marks(server)) == len(words))
    assert marks(server) == words


def test_long_tasks_hold_up_no_short_one_and_end_with_the_server(install, backends):
    server = install(**backends).start()
    wake(server, "hang", "one", "two")
    wake(server, "mark", "short")
    wait_until(lambda: sorted(marks(server)) == ["one", "short", "two"])
    family = server.main.family()
    assert [process.name() for process in family].count("sleep") == 2

    assert server.main.stop() == 0

    assert {"one cleaned up", "two cleaned up"} < set(marks(server))
    wait_until(lambda: not any(map(is_running, family)))
    assert server.main.output.endswith("Press Ctrl-C to stop.\n")


def test_a_full_worker_stays_alive_and_leaves_messages_to_others(install):
    server = install(EGBE_WORKER_CONCURRENCY=1).start()
    wake(server, "hang", "busy")
    wait_until(lambda: marks(server) == ["busy"])
    wake(server, "mark", "next")

    time.sleep(HEARTBEAT_LIFETIME.total_seconds())
    wait_until(lambda: server.get("/readyz").status_code == 200)

    assert marks(server) == ["busy"]
    server.start_only("worker")
    wait_until(lambda: marks(server) == ["busy", "next"])


def test_periodic_messages_do_not_pile_up_while_no_worker_runs(install):
    server = install(TICK_SECONDS=0.5)
    server.start_only("scheduler")
    time.sleep(2)
    assert not queued(server)

    server.start_only("worker")

    wait_until(lambda: marks(server).count("tick") >= 2)


def test_waking_through_a_broker_outage_logs_it_and_goes_on(install):
    server = install(REDIS_URL=f"redis://127.0.0.1:{free_port()}")

    result = wake(server, "mark", "one", "two")

    assert "The broker did not take mark" in result.stdout + result.stderr


def test_worker_and_scheduler_outlive_a_restart_of_redis(install, redis_server):
    server = install(REDIS_URL=redis_server.url, TICK_SECONDS=0.5).start()
    wait_until(lambda: marks(server))

    redis_server.stop()
    assert server.get("/readyz").json()["broker"] is False
    assert server.get("/healthz").status_code == 200
    redis_server.start()

    before = len(marks(server))
    wait_until(lambda: len(marks(server)) > before + 1)
    wait_until(lambda: server.get("/readyz").status_code == 200)


def test_a_full_worker_whose_tasks_end_while_redis_is_away_takes_work_again(install, redis_server):
    server = install(REDIS_URL=redis_server.url, EGBE_WORKER_CONCURRENCY=1)
    server.start_only("worker")
    wake(server, "linger", "first")
    wait_until(lambda: marks(server))

    redis_server.crash()
    (server.home / "go").touch()
    wait_until(lambda: "first ended" in marks(server))
    time.sleep(1)  # For its acknowledgement, of which there is no sign.
    redis_server.start()
    wake(server, "mark", "next")

    wait_until(lambda: "next" in marks(server), timeout=30)


def test_a_worker_replaces_pool_processes_that_are_killed(install):
    server = install(EGBE_WORKER_CONCURRENCY=2).start()
    pool = wait_until(lambda: [process for process in server.main.family() if "PoolWorker" in process.cmdline()[0]])

    for process in pool:
        process.kill()
    wait_until(lambda: not any(process.is_running() for process in pool))
    wake(server, "mark", "after")

    wait_until(lambda: marks(server) == ["after"])
