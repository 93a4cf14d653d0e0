"""From Rerun to the verdict for the starter, on the embedded set-up, beside the local gate."""

import shutil
import sys
from pathlib import Path
from statistics import median

from benchmarks.measuring import measure
from benchmarks.results import Result
from benchmarks.serving import install
from gates.starter import TEMPLATES

MOST_TIMES = 2


def run(folder: Path, runs: int) -> Result:
    bundle = Path(shutil.copytree(TEMPLATES / "egbe-v6", folder / "bundle"))
    with install(folder / "server", production=False) as server:
        server.push(bundle)
        times = [
            (
                server.time_to_verdict("egbe-v6", "pushed", poll_seconds=0.1),
                measure([Path(sys.executable).with_name("egbe"), "gate"], bundle, {})[0].wall,
            )
            for _ in range(runs + 1)
        ]
    hosted, local = map(median, zip(*times[1:], strict=True))
    result = Result("Every gate of the starter, run again", ("Rerun to verdict", "Local gate", "Target"))
    result.rows.append((f"{hosted:.2f} s", f"{local:.2f} s", result.at_most(hosted / local, MOST_TIMES)))
    return result
