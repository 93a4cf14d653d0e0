"""A report on a terminal, and progress while it is made."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from textwrap import indent
from typing import Any

import typer

from gates.cli.output import printable
from gates.engine.rendering import summary
from gates.engine.rendering.figures import figure_lines
from gates.engine.rendering.json_report import Json

_MOST_FAILURES = 20
_MOST_REASONS = 10


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[..., None]]:
    """Gives a function that moves the bar on by a number of cases. Off a terminal there is no bar."""
    if not sys.stderr.isatty():
        yield lambda cases=1: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=total)
        yield lambda cases=1: bar.advance(task, cases)


def styled(text: str, **style: Any) -> str:
    return typer.style(printable(text), **style)


def one_line(text: str) -> str:
    """A line break would let users' text start a line, where it could pass for a CI runner's command."""
    return printable(" ".join(text.splitlines()))


def verdict_line(ok: bool, word: str, text: str) -> str:
    return f"{styled(word.upper(), fg='green' if ok else 'red', bold=True)}  {printable(text)}"


def terminal_report(report: Json, *, verbose: bool = False) -> str:
    """Laid out by hand: importing Rich would add a fifth to the time of a small gate."""
    verdict = verdict_line(report["verdict"] == "passed", report["verdict"], summary.headline(report))
    sections = [
        _table(report),
        _figures(report),
        _failures(report, verbose),
        _problems(report),
        _weakenings(report),
        _comparison(report["comparison"], verbose) if "comparison" in report else (),
        _log(report) if verbose else (),
        _runs(report),
        (*summary.caveats(report), verdict),
    ]
    return "\n\n".join(filter(None, map("\n".join, sections)))


def _runs(report: Json) -> Iterator[str]:
    for gate in report["gates"]:
        if "runId" in gate:
            yield f"{gate['id']}: {printable(gate['url'])}"
            if not gate["ok"] and any(suite["errors"] for suite in gate["suites"]) and gate["kind"] != "results":
                yield f"  To ask again where there was no answer: egbe rerun {gate['runId']} --errors"


def _table(report: Json) -> Iterator[str]:
    rows: list[tuple[str, ...]] = [summary.COLUMNS]
    for gate in report["gates"]:
        rows.append((gate["id"], summary.status_word(gate), "", "", ""))
        rows += [(f"  {printable(suite['id'])}", *summary.suite_cells(suite)) for suite in gate["suites"]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, status, *figures in rows:
        colour = {"✓": "green", "✗": "red"}.get(status[0])
        cells = [
            styled(name.ljust(widths[0]), bold=not name.startswith(" ")),
            styled(status.ljust(widths[1]), fg=colour),
            *(figure.rjust(width) for figure, width in zip(figures, widths[2:], strict=True)),
        ]
        yield "  ".join(cells).rstrip()


def _figures(report: Json) -> Iterator[str]:
    for gate in report["gates"]:
        if lines := figure_lines(gate):
            yield styled(gate["id"], bold=True)
            yield from (printable(f"  {line}") for line in lines)


def _failures(report: Json, verbose: bool) -> Iterator[str]:
    failures = list(summary.failures(report))
    shown = failures if verbose else failures[:_MOST_FAILURES]
    for name, case in shown:
        colour = "red" if case["status"] == "failed" else "yellow"
        yield f"{styled(case['status'], fg=colour)}  {styled(name, bold=True)}"
        yield from map(_item, case["reasons"] if verbose else case["reasons"][:_MOST_REASONS])
        if not verbose and (more := case["reasons"][_MOST_REASONS:]):
            yield _item(f"and {len(more):,} more")
        if verbose and case["report"] is not None:
            answer = {"decision": case["decision"], "report": case["report"]}
            yield indent(printable(json.dumps(answer, indent=2, ensure_ascii=False)), "    ")
    if len(failures) > len(shown):
        yield f"… and {len(failures) - len(shown):,} more. --verbose shows them all, with their answers."


def _problems(report: Json) -> Iterator[str]:
    for gate in report["gates"]:
        if gate["problems"]:
            yield f"{styled('blocked', fg='red')}  {styled(gate['id'], bold=True)}"
            yield from map(_item, gate["problems"])


def _weakenings(report: Json) -> Iterator[str]:
    if weakenings := report.get("weakenings"):
        yield f"{styled('weakened', fg='red')}  {summary.WEAKENED}"
        yield from map(_item, weakenings)


def _comparison(comparison: Json, verbose: bool) -> Iterator[str]:
    from gates.engine.rendering.comparison import MOST_CASES, case_lists, rate_lines

    yield styled("Against the baseline", bold=True)
    yield from (f"  {line}" for line in (comparison["summary"], *rate_lines(comparison)))
    for heading, cases in case_lists(comparison, None if verbose else MOST_CASES):
        yield f"  {heading}"
        yield from (f"    - {one_line(case)}" for case in cases)


def _item(text: str) -> str:
    """Every line gets a mark, so a target's text passes neither for our verdict nor for a CI runner's command."""
    return "  - " + "\n    | ".join(printable(text).splitlines())


def _log(report: Json) -> Iterator[str]:
    if report["log"]:
        yield styled("The target's log", bold=True)
        yield from (f"  | {printable(line)}" for line in report["log"])
