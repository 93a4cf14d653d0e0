"""One dataset, with no progress bar and no printed table."""

from pathlib import Path

from benchmarks.peers.peer import Peer

_SCRIPT = """\
import json

from agent import decide
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected


async def refund(given):
    return decide("decideRefund", given)["decision"]


rows = json.load(open("cases.json"))
cases = [Case(name=row["id"], inputs=row["input"], expected_output=row["expectedDecision"]) for row in rows]
report = Dataset(name="refunds", cases=cases, evaluators=[EqualsExpected()]).evaluate_sync(refund, progress=False)
print(sum(case.assertions["EqualsExpected"].value for case in report.cases), "passed")
"""


class PydanticEvals(Peer):
    name = package = "pydantic-evals"
    version = "2.82.0"
    variables = {"LOGFIRE_SEND_TO_LOGFIRE": "false"}

    def files(self, count: int) -> dict[str, str]:
        return {"refunds.py": _SCRIPT}

    def command(self) -> list[str | Path]:
        return [self.home / "bin" / "python", "refunds.py"]
