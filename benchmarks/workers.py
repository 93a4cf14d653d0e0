"""Four worker processes against one, on a target that takes 50 ms."""

from pathlib import Path
from statistics import median

from benchmarks.results import Result
from benchmarks.serving import install
from benchmarks.workload import write_bundle

CASES = 800
LEAST_SPEED_UP = 3.5
_SLOW = """
import time

def decide_slowly(function, given):
    time.sleep(0.05)
    return decide(function, given)
"""


def run(folder: Path, runs: int) -> Result:
    write_bundle(bundle := folder / "bundle", CASES)
    with (bundle / "agent.py").open("a") as agent:
        agent.write(_SLOW)
    one, four = (_time(folder, bundle, processes, runs) for processes in (1, 4))
    result = Result(f"{CASES} cases of 50 ms, one at a time in each shard", ("1 worker process", "4", "Target"))
    result.rows.append((f"{one:.1f} s", f"{four:.1f} s", result.at_least(one / four, LEAST_SPEED_UP)))
    return result


def _time(folder: Path, bundle: Path, processes: int, runs: int) -> float:
    with install(folder / f"server-{processes}", production=True, EGBE_WORKER_CONCURRENCY=str(processes)) as server:
        target = f'python = "agent:decide_slowly"\ndirectory = "{bundle}"\nconcurrency = 1\n'
        server.server.write_config(f'[targets."{server.org}/benchmark/default"]\n{target}')
        server.push(bundle)
        return median(server.time_to_verdict("benchmark", f"c{number}", poll_seconds=0.2) for number in range(runs))
