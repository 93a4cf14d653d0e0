"""`egbe diff`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gates.cli.exits import Exit
from gates.cli.gate import load_for_reports
from gates.cli.output import STDOUT, JsonOption, printable, show, write, write_json
from gates.cli.reporting import Destinations, MarkdownOption

if TYPE_CHECKING:
    from gates.engine.weakening.changes import Change

_CASES_NAMED = 10
_CHANGES_IN_MARKDOWN = 100


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD_DIR", help="The bundle as it was.")],
    new: Annotated[Path, typer.Argument(metavar="NEW_DIR", help="The bundle as it would be.")],
    json_file: JsonOption = None,
    markdown: MarkdownOption = None,
) -> None:
    """Say how a bundle has changed. It exits 1 when a change weakens it."""
    from gates.cli.terminal import verdict_line
    from gates.engine.files import Folder
    from gates.engine.weakening.changes import counted
    from gates.engine.weakening.difference import difference

    files = Destinations(json_file, None, markdown, verbose=False).named
    changes = difference(load_for_reports(Folder(old), files), load_for_reports(Folder(new), files))
    weakenings = sum(change.weakens for change in changes)
    word = "weakened" if weakenings else "not weakened"
    summary = f"{counted(weakenings, 'weakening')}, {counted(len(changes) - weakenings, 'harmless change')}"

    show("\n".join([*_terminal_lines(changes), verdict_line(not weakenings, word, summary)]), err=STDOUT in files)
    if json_file:
        listed = [{"place": c.place, "text": c.text, "weakens": c.weakens, "cases": c.cases} for c in changes]
        verdict = "blocked" if weakenings else "passed"
        write_json(json_file, {"verdict": verdict, "weakened": bool(weakenings), "changes": listed})
    if markdown:
        heading = f"## {'✗' if weakenings else '✓'} Bundle {word}\n\n{summary}\n"
        write(markdown, "\n".join([heading, *map(printable, _markdown_lines(changes))]) + "\n")
    raise typer.Exit(Exit.BLOCKED if weakenings else Exit.PASSED)


def _terminal_lines(changes: Sequence["Change"]) -> Iterator[str]:
    from gates.cli.terminal import styled

    for change in changes:
        mark = styled("✗ weakens ", fg="red") if change.weakens else styled("✓ harmless", fg="green")
        yield f"{mark}  {printable(str(change))}"
        if change.cases:
            yield printable(f"              {_named(change.cases)}")


def _markdown_lines(changes: Sequence["Change"]) -> Iterator[str]:
    from gates.engine.rendering.markdown import _code as code

    for change in changes[:_CHANGES_IN_MARKDOWN]:
        yield f"- {'**Weakens**' if change.weakens else 'Harmless'} {code(str(change))}"
        if change.cases:
            yield f"  - {code(_named(change.cases))}"
    if more := len(changes[_CHANGES_IN_MARKDOWN:]):
        yield f"- and {more:,} more, which the JSON lists"


def _named(cases: Sequence[str]) -> str:
    more = len(cases) - _CASES_NAMED
    return ", ".join(cases[:_CASES_NAMED]) + (f" and {more:,} more" if more > 0 else "")
