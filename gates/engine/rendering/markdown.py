"""The Markdown report, for a pull request or a job summary."""

import re
from collections.abc import Iterable, Iterator

from gates.engine.rendering import summary
from gates.engine.rendering.figures import figure_lines
from gates.engine.rendering.json_report import Json

MOST_FAILURES = 50  # GitHub drops a job summary of over 1 MB.
_MOST_REASONS = 10


def markdown_report(report: Json) -> str:
    verdict = "✓ Passed" if report["verdict"] == "passed" else "✗ Blocked"
    sections = [
        [f"## {verdict}"],
        [code(summary.headline(report))],
        *([caveat] for caveat in summary.caveats(report)),
        list(_table(report)),
        _section("Problems", (f"- {code(g['id'])}: {code(text)}" for g in report["gates"] for text in g["problems"])),
        _section("Weakened bundle", (f"- {code(text)}" for text in report.get("weakenings", ())[:MOST_FAILURES])),
        _section("Against the baseline", _comparison(report["comparison"]) if "comparison" in report else ()),
        _section("Failures", _failures(report)),
        _section(
            "Figures",
            (f"- {code(gate['id'])} {code(line)}" for gate in report["gates"] for line in figure_lines(gate)),
        ),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _section(title: str, lines: Iterable[str]) -> list[str]:
    return [f"### {title}", "", *body] if (body := list(lines)) else []


def _table(report: Json) -> Iterator[str]:
    yield _row(*summary.COLUMNS)
    yield _row("---", "---", "---:", "---:", "---:")
    for gate in report["gates"]:
        yield _row(f"**{code(gate['id'])}**", summary.status_word(gate), "", "", "")
        for suite in gate["suites"]:
            yield _row(f"&emsp;{code(suite['id'])}", *summary.suite_cells(suite))


def _failures(report: Json) -> Iterator[str]:
    failures = list(summary.failures(report))
    for name, case in failures[:MOST_FAILURES]:
        yield f"- {code(name)} {case['status']}"
        yield from (f"  - {code(reason)}" for reason in case["reasons"][:_MOST_REASONS])
    if len(failures) > MOST_FAILURES:
        yield f"- and {len(failures) - MOST_FAILURES:,} more, which the JSON report lists"


def _comparison(comparison: Json) -> Iterator[str]:
    from gates.engine.rendering.comparison import case_lists, rate_lines

    yield from (comparison["summary"], "")
    yield from (f"- {line}" for line in rate_lines(comparison))
    for heading, cases in case_lists(comparison):
        yield f"- {heading}"
        yield from (f"  - {code(case)}" for case in cases)


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def code(text: str) -> str:
    """Inside a code span, users' text cannot become markup, a link or a mention."""
    text = " ".join(text[:1000].split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
