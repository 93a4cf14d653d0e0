"""One task whose solver calls the agent, with no model and no display."""

from pathlib import Path

from benchmarks.peers.peer import Peer

_SCRIPT = """\
import json

from agent import decide
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import match
from inspect_ai.solver import solver


@solver
def refund():
    async def solve(state, generate):
        state.output = ModelOutput.from_content("agent", decide("decideRefund", state.metadata)["decision"])
        return state

    return solve


rows = json.load(open("cases.json"))
samples = [Sample(id=row["id"], input="refund", metadata=row["input"], target=row["expectedDecision"]) for row in rows]
[log] = eval(Task(dataset=samples, solver=refund(), scorer=match("exact")), model="none", display="none")
print(round(log.results.completed_samples * log.results.scores[0].metrics["accuracy"].value), "passed")
"""


class Inspect(Peer):
    name = "Inspect"
    package = "inspect-ai"
    version = "0.3.298"

    def files(self, count: int) -> dict[str, str]:
        return {"refunds.py": _SCRIPT}

    def command(self) -> list[str | Path]:
        return [self.home / "bin" / "python", "refunds.py"]
