"""Ten times the cases: does the local gate's time grow in step, and does its memory stay small?"""

from pathlib import Path

from benchmarks.measuring import Cost
from benchmarks.results import Result
from benchmarks.workload import run_gate, write_bundle

SMALL, LARGE = 10_000, 100_000
MOST_GROWTH = 12
MOST_MEGABYTES = 500


def run(folder: Path, runs: int) -> Result:
    small, large = _cost(folder, SMALL, runs), _cost(folder, LARGE, runs)
    wall, cpu = large.wall / small.wall, large.cpu / small.cpu
    result = Result("Ten times the cases", ("Cases", "Wall", "CPU", "Peak memory"))
    result.rows = [(f"{SMALL:,}", *small.cells()), (f"{LARGE:,}", *large.cells())]
    result.rows.append(
        (
            "Target",
            result.target(f"{wall:.1f}x, at most {MOST_GROWTH}x", met=wall <= MOST_GROWTH),
            result.target(f"{cpu:.1f}x, at most {MOST_GROWTH}x", met=cpu <= MOST_GROWTH),
            result.target(f"under {MOST_MEGABYTES} MB", met=large.megabytes < MOST_MEGABYTES),
        )
    )
    return result


def _cost(folder: Path, count: int, runs: int) -> Cost:
    bundle = folder / str(count)
    write_bundle(bundle, count)
    _warm_up, *costs = (run_gate(bundle, count, "--json", "report.json") for _ in range(runs + 1))
    return Cost.median_of(costs)
