"""The same trivial cases in `egbe gate` and in the tools that a team might use instead."""

import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks.measuring import BadRun, Cost, isolation
from benchmarks.peers.inspect_ai import Inspect
from benchmarks.peers.peer import Peer
from benchmarks.peers.promptfoo import Promptfoo
from benchmarks.peers.pydantic_evals import PydanticEvals
from benchmarks.peers.pytest import Pytest
from benchmarks.results import Result
from benchmarks.workload import run_gate, write_bundle

CASES = 2_000
SPEED_UP_TARGETS: dict[Peer, int] = {Pytest(): 3, PydanticEvals(): 3, Promptfoo(): 20, Inspect(): 20}


def run(folder: Path, runs: int) -> Result:
    ours, theirs, faults = _race(folder, runs)
    result = Result(
        f"{CASES:,} cases with a Python target",
        ("Tool", "Wall", "CPU", "Peak memory", "Egbe's lead, wall", "Egbe's lead, CPU", "Target"),
    )
    result.rows.append((f"Egbe Gates {version('egbe-gates')}", *ours.cells(), "", "", ""))
    for peer, target in SPEED_UP_TARGETS.items():
        name = f"{peer.name} {peer.version}"
        if peer in faults:
            result.rows.append((name, "not run", "", "", "", "", f"{target}x: unknown"))
            result.notes.append(f"{peer.name} was not run: {faults[peer]}")
        else:
            wall, cpu = theirs[peer].wall / ours.wall, theirs[peer].cpu / ours.cpu
            verdict = result.target(f"{target}x", met=min(wall, cpu) >= target)
            result.rows.append((name, *theirs[peer].cells(), f"{wall:.1f}x", f"{cpu:.1f}x", verdict))
    if not isolation():
        result.notes.append("This system gives no network namespace, so the tools could reach the network.")
    return result


def _race(folder: Path, runs: int) -> tuple[Cost, dict[Peer, Cost], dict[Peer, BadRun]]:
    """The tools take turns, so that a busy spell slows them alike. The first round only fills caches."""
    write_bundle(folder / "egbe", CASES)
    ours: list[Cost] = []
    theirs: dict[Peer, list[Cost]] = {peer: [] for peer in SPEED_UP_TARGETS}
    faults: dict[Peer, BadRun] = {}
    for lap in range(runs + 1):
        print(f"Run {lap} of {runs}" if lap else "Installing the peers, and warming up", file=sys.stderr)
        ours.append(run_gate(folder / "egbe", CASES))
        for peer in list(theirs):
            try:
                if not lap:
                    peer.prepare(folder / peer.package, CASES)
                theirs[peer].append(peer.run(folder / peer.package, CASES))
            except BadRun as error:
                faults[peer] = error
                del theirs[peer]
    return Cost.median_of(ours[1:]), {peer: Cost.median_of(costs[1:]) for peer, costs in theirs.items()}, faults
