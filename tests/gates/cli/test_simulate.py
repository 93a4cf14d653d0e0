import json

import pytest

from tests.budgets.tiers.samples import budget_file
from tests.gates.engine.cost_bundles import write_bundle


def test_a_what_if_changes_the_pace_and_only_the_populations_that_it_names(egbe, tmp_path):
    write_bundle(tmp_path)

    result = egbe("simulate", "--pace", "8000", "--population", "Atropos=1,000,000,000", "--json", "-")

    figures = json.loads(result.stdout)
    assert result.returncode == 0
    assert (figures["effectiveCapTokens"], figures["worstCaseMicroUsdPerHour"]) == (76_800_000, 109_440_000)
    assert [(t["id"], t["allowedTokens"], t["deferredTokens"], t["microUsd"]) for t in figures["tiers"]] == [
        ("clotho", 72_000_000, 0, 108_000_000),
        ("lachesis", 4_800_000, 19_200_000, 1_440_000),
        ("atropos", 0, 15_000_000_000_000, 0),
    ]


def test_dollars_are_labelled_as_estimates(egbe, tmp_path):
    write_bundle(tmp_path)

    text = egbe("simulate").stdout

    assert "Total 1,424 96,000,000 15,000,000 $115.20 Dollars are estimates" in " ".join(text.split())


def test_without_routes_the_hour_is_unpriced_and_not_free(egbe, tmp_path):
    write_bundle(tmp_path, {"routing": None, "readiness": None})

    text = egbe("simulate").stdout

    assert "unpriced" in text
    assert "$" not in text


@pytest.mark.parametrize(
    ("arguments", "changes", "message"),
    [
        ("--pace 10001", {}, "--pace"),
        ("--pace 5000", {"cost": budget_file(soloWorldCap=None)}, "Add soloWorldCap"),
        ("--population clotho=-1", {}, "TIER=N"),
        ("--population cloth=1", {}, 'Did you mean "clotho"?'),
        ("--population vac=1", {}, "no unitsPerRealHour"),
        ("--population clotho=1 --population clotho=2", {}, "twice"),
        ("", {"cost": budget_file(worstCase=None)}, "--population"),
        ("", {"tables": {"cost": None, "readiness": None}}, 'kind "cost"'),
    ],
)
def test_a_what_if_that_cannot_be_worked_out_is_a_usage_error(egbe, tmp_path, arguments, changes, message):
    write_bundle(tmp_path, **changes)

    result = egbe("simulate", *arguments.split())

    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
