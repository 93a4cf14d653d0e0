"""Tells what the server has reserved for a run's model calls."""

from collections.abc import Iterable, Mapping
from typing import Any

from gates.cli.output import say


def tell_reservations(started: Iterable[Mapping[str, Any]]) -> None:
    for run in started:
        if judging := run["judging"]:
            dollars, _, decimals = f"{judging['providerCostUpperBoundUsd']:,.6f}".partition(".")
            say(
                f"{run['gate']}: reserved ${dollars}.{decimals.rstrip('0'):0<2} for the judge {judging['name']}, "
                f"version {judging['version']}. Model calls: at most {judging['maxProviderCalls']:,}.",
                err=True,
            )
