"""A Python provider and one equals assertion a case, with no cache, history, table or progress bar."""

import json
import sys
from pathlib import Path

from benchmarks.peers.peer import Peer
from benchmarks.workload import cases

_PROVIDER = """\
from agent import decide


def call_api(prompt, options, context):
    return {"output": decide("decideRefund", context["vars"])["decision"]}
"""


class Promptfoo(Peer):
    name = package = "promptfoo"
    version = "0.121.20"
    variables = {
        "PROMPTFOO_DISABLE_SHARING": "1",
        "PROMPTFOO_DISABLE_TELEMETRY": "1",
        "PROMPTFOO_DISABLE_UPDATE": "1",
        "PROMPTFOO_PYTHON": sys.executable,
    }

    def install_commands(self) -> list[list[str | Path]]:
        return [["npm", "install", "--prefix", self.home, "--no-audit", "--no-fund", f"{self.package}@{self.version}"]]

    def files(self, count: int) -> dict[str, str]:
        tests = [
            {"vars": case["input"], "assert": [{"type": "equals", "value": case["expectedDecision"]}]}
            for case in cases(count)
        ]
        config = {"prompts": ["refund"], "providers": ["file://provider.py"], "tests": tests}
        return {"provider.py": _PROVIDER, "promptfooconfig.json": json.dumps(config)}

    def command(self) -> list[str | Path]:
        program = self.home / "node_modules" / ".bin" / "promptfoo"
        return [program, "eval", "--no-cache", "--no-write", "--no-table", "--no-progress-bar"]
