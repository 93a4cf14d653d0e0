"""One parametrized test."""

from pathlib import Path

from benchmarks.peers.peer import Peer

_TEST = """\
import json

import pytest
from agent import decide


@pytest.mark.parametrize("case", json.load(open("cases.json")), ids=lambda case: case["id"])
def test_refund(case):
    assert decide("decideRefund", case["input"])["decision"] == case["expectedDecision"]
"""


class Pytest(Peer):
    name = package = "pytest"
    version = "9.2.0"

    def files(self, count: int) -> dict[str, str]:
        return {"test_refunds.py": _TEST}

    def command(self) -> list[str | Path]:
        return [self.home / "bin" / "pytest", "--quiet", "test_refunds.py"]
