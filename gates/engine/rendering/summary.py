"""The words that the terminal and Markdown reports share."""

from collections.abc import Iterator
from fractions import Fraction

from egbe_site.formats.rates import percent
from gates.engine.rendering.json_report import Json

COLUMNS = ("Gate / suite", "Status", "Passed", "Rate", "Minimum")
WEAKENED = "Undo these changes, or have a release manager approve them for a release."


def headline(report: Json) -> str:
    gates = report["gates"]
    suites = [suite for gate in gates for suite in gate["suites"]]
    parts = [f"{sum(gate['ok'] for gate in gates)} of {len(gates)} gates ok"]
    if suites:
        parts.append(f"{sum(s['passed'] for s in suites):,} of {sum(s['total'] for s in suites):,} cases passed")
    if report.get("weakenings"):
        parts.append("but the bundle is weakened")
    return f"{report['project']}: {', '.join(parts)}"


def caveats(report: Json) -> Iterator[str]:
    if report["partial"]:
        yield "This run is partial: it says nothing of the cases that were left out."
    if report["skipped"]:
        yield f"Skipped: {', '.join(report['skipped'])}."


def status_word(item: Json) -> str:
    return "✓ ok" if item["ok"] else "✗ blocked"


def suite_cells(suite: Json) -> tuple[str, str, str, str]:
    counted = suite["total"] - suite["skipped"]
    rate = percent(Fraction(suite["passed"], counted or 1))
    return status_word(suite), f"{suite['passed']:,}/{counted:,}", rate, percent(suite["minimumPassRate"])


def failures(report: Json) -> Iterator[tuple[str, Json]]:
    """Each case that failed or erred, under its `gate/suite/case` name; those of blocking suites first."""
    suites = [(gate, suite) for gate in report["gates"] for suite in gate["suites"]]
    for gate, suite in sorted(suites, key=lambda pair: pair[1]["ok"]):
        for case in suite["cases"]:
            if case["status"] in ("failed", "error"):
                yield f"{gate['id']}/{suite['id']}/{case['id']}", case
