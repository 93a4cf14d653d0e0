import json

import pytest

from gates.engine.reports import GateReport, SuiteReport
from tests.budgets.tiers.samples import route, routing_file
from tests.gates.engine.cost_bundles import context, evaluate, flaws, load_file, trials, write_bundle


def behavior(memory=2, manners=2, problems=()):
    passes = {"memory": memory, "manners": manners}
    suites = [SuiteReport(name, 1, 2, passed=count, failed=2 - count) for name, count in passes.items()]
    return GateReport("behavior", "behavior", list(problems), suites=suites)


GREEN = {"behavior": behavior(), "cost": GateReport("cost", "cost"), "routing": GateReport("routing", "routing")}


def test_the_figures_are_the_required_load_at_its_ceilings_with_no_cap():
    report = evaluate("readiness", reports=GREEN)

    assert report.ok
    assert report.figures == {"regionTokensPerHour": 1_200_000_000, "regionMicroUsdPerHour": 1_080_000_000}


def test_a_load_on_a_tier_without_a_route_is_unpriced():
    routing = routing_file(tiers=[route("clotho", 1, "small", small=1)])

    assert evaluate("readiness", routing=routing).figures["regionMicroUsdPerHour"] is None


def test_a_required_suite_does_not_need_its_neighbours():
    assert evaluate("readiness", reports=GREEN | {"behavior": behavior(manners=0)}).ok


@pytest.mark.parametrize(
    ("gate_id", "report"),
    [
        ("behavior", behavior(memory=1)),
        ("behavior", behavior(problems=["The target did not start."])),
        ("behavior", GateReport("behavior", "behavior")),
        ("cost", GateReport("cost", "cost", ["Over budget."])),
    ],
    ids=["red suite", "suite of a gate with problems", "suite not run", "red gate"],
)
def test_whatever_is_required_must_be_green(gate_id, report):
    [problem] = evaluate("readiness", reports=GREEN | {gate_id: report}).problems

    assert problem.startswith(f"Requires {gate_id}")


@pytest.mark.parametrize(
    ("regions", "message"),
    [
        ([], "No region"),
        ([{"id": "south", "sustained": {"clotho": 199, "lachesis": 10_000}}], "south sustained 199 clotho"),
        ([{"id": "south", "sustained": {"clotho": 200}}], "south sustained 0 lachesis"),
    ],
)
def test_every_region_must_have_sustained_the_whole_load(regions, message):
    [problem] = evaluate("readiness", readiness={"load": load_file(regions=regions)}).problems

    assert message in problem


def test_running_it_alone_runs_what_it_requires_and_skipping_one_blocks_it(egbe, tmp_path):
    write_bundle(tmp_path)

    alone = egbe("gate", "--only", "readiness", "--json", "-")
    skipping = egbe("gate", "--skip", "cost", "--json", "-")

    assert (alone.returncode, len(json.loads(alone.stdout)["gates"])) == (0, 4)
    assert skipping.returncode == 1
    assert json.loads(skipping.stdout)["gates"][-1]["problems"] == ["Requires cost, which was skipped or has not run."]


def test_a_change_to_the_budgets_or_routes_makes_its_load_figures_stale():
    bundle = context(readiness={"load": load_file()}).bundle

    assert [gate.id for gate in bundle.gates["readiness"].depends_on(bundle)] == ["cost", "routing"]


INVALID = {
    "would prove nothing": {"requires": []},
    'Unknown gate "costs"': {"requires": ["costs"]},
    'Unknown behavior suite "memories"': {"requires": ["behavior/memories"]},
    'Unknown behavior suite ""': {"requires": ["behavior/"]},
    'Unknown cost suite "clotho"': {"requires": ["cost/clotho"]},
    "is a readiness gate": {"requires": ["readiness"]},
    'Unknown tier "oracle"': {"load": load_file(requiredPerRegion={"oracle": 1})},
    'Unknown tier "cloto"': {"load": load_file(regions=[{"id": "north", "sustained": {"cloto": 1}}])},
    "requiredPerRegion: must not be empty": {"load": load_file(requiredPerRegion={})},
    'Duplicate region "north"': {"load": load_file(regions=load_file()["regions"] * 2)},
}


@pytest.mark.parametrize(("message", "document"), INVALID.items(), ids=list(INVALID))
def test_a_file_that_names_nothing_real_makes_the_bundle_invalid(message, document):
    assert message in flaws(readiness=document)


def test_prove_turns_each_requirement_red_and_leaves_each_region_one_agent_short():
    assert trials("readiness", reports=GREEN) == {
        "behavior/memory red": True,
        "cost red": True,
        "routing red": True,
        "north one clotho agent short": True,
        "north one lachesis agent short": True,
    }
