"""Each fault starts some work, and strikes once that work is where it can be hurt."""

import signal
import time
from contextlib import contextmanager, suppress

import psutil

from tests.chaos.cluster import LEASE_SECONDS
from tests.support.waiting import wait_until


def kill_a_worker(cluster, work, random):
    node, _ = _busy_worker(cluster, work, random)
    node.kill_and_restart()


def kill_a_pool_process(cluster, work, random):
    """As the kernel does when memory runs out."""
    _, process = _busy_worker(cluster, work, random)
    with suppress(psutil.NoSuchProcess):
        process.kill()


def freeze_a_worker_past_its_lease(cluster, work, random):
    node, _ = _busy_worker(cluster, work, random)
    with cluster.frozen(node):
        time.sleep(LEASE_SECONDS * random.uniform(1.5, 2.5))


def kill_the_web_server(cluster, work, random):
    _in_the_middle_of_requests(work, random)
    cluster.web.kill_and_restart()


def kill_the_scheduler(cluster, work, random):
    work.start_hosted()
    cluster.scheduler.kill_and_restart()


def empty_the_broker(cluster, work, random):
    with _messages_waiting(cluster, work):
        cluster.broker.empty()


def deliver_messages_twice(cluster, work, random):
    with _messages_waiting(cluster, work):
        cluster.broker.repeat_messages()


def restart_redis(cluster, work, random):
    _busy_worker(cluster, work, random)
    cluster.broker.server.crash()
    work.start_hosted()
    time.sleep(random.uniform(0, 1))
    cluster.broker.server.start()


def restart_postgres(cluster, work, random):
    _busy_worker(cluster, work, random)
    _in_the_middle_of_requests(work, random)
    cluster.postgres.crash(signal.SIGQUIT)  # No checkpoint: it starts again by replaying its log.
    time.sleep(random.uniform(0, 1))
    cluster.postgres.start()


EVERYWHERE = [
    kill_a_worker,
    kill_a_pool_process,
    freeze_a_worker_past_its_lease,
    kill_the_web_server,
    empty_the_broker,
    deliver_messages_twice,
]
IN_PRODUCTION = [*EVERYWHERE, kill_the_scheduler, restart_redis, restart_postgres]


def _busy_worker(cluster, work, random):
    nodes = random.sample(cluster.workers, len(cluster.workers))
    work.start_hosted()

    def find():
        work.keep_workers_busy()
        return next(((node, process) for node in nodes if (process := node.busy_pool_process())), None)

    found = wait_until(find)
    time.sleep(random.uniform(0, 0.5))
    return found


def _in_the_middle_of_requests(work, random):
    work.start_portable()
    work.start_hosted()
    work.start_import()
    time.sleep(random.uniform(0, 0.3))


@contextmanager
def _messages_waiting(cluster, work):
    """With every worker's consumer paused, so that there is a message to lose or to double."""
    consumers = [p for node in cluster.workers for p in node.process.family() if _is_consumer(p)]
    assert consumers
    for process in consumers:
        process.suspend()
    try:
        work.start_hosted()
        # A paused process may hold SQLite's write lock, and then nothing can be admitted until it goes on.
        deadline = time.monotonic() + 5
        wait_until(lambda: cluster.broker.waiting() or time.monotonic() > deadline or work.keep_workers_busy())
        yield
    finally:
        for process in consumers:
            process.resume()


def _is_consumer(process):
    with suppress(psutil.Error):
        return "egbe worker (shards)" in " ".join(process.cmdline())
