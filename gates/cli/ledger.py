"""The `egbe admin` commands for plans and ledgers."""

import json
from typing import Annotated

import typer

from gates.cli.admin import Org, install
from gates.cli.exits import Exit
from gates.cli.output import say


def set_plan(
    org: Org,
    included: Annotated[int, typer.Option(metavar="N", help="The results that cost nothing each month.")],
) -> None:
    """Set an organization's monthly allowance of results, from this month on. Its cap stays as it is. Prints JSON."""
    with install():
        from budgets.results import funding

        month = funding.set_plan(org=org, included=included)
    plan = {"organization": org.lower(), "includedResults": month.allowance, "monthlyResultLimit": month.budget.limit}
    say(json.dumps(plan))


def check_ledger() -> None:
    """Work every budget counter out again from its holds and entries. Exits 1 on any difference; changes nothing."""
    with install():
        from budgets.billing.ledger_check import CHECKS, find_differences

        differences = find_differences()
    for found in differences:
        place = f"{found.organization}: {found.subject}: {found.counter}"
        say(f"{place}: stored {found.stored:,}, recounted {found.recounted:,}")
    if differences:
        say(f"The ledger does not add up. Differences: {len(differences):,}. Nothing was changed.", err=True)
        raise typer.Exit(Exit.BLOCKED)
    say(f"The ledger adds up: all {len(CHECKS)} checks agree.")
