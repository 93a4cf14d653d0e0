import pytest

from gates.engine.selection import BadSelection, Selection
from tests.support.bundles import behavior, case, gate, safety, suite
from tests.support.judging import load


@pytest.fixture(scope="module")
def bundle():
    return load(
        launch=gate("readiness", {"requires": ["acts"]}),
        acts=behavior(suite("one", case("a", tags=["smoke"]), case("b")), suite("two", case("c"), tags=["slow"])),
        safe=safety(suite("three", case("d")), tags=["slow"]),
    )


@pytest.mark.parametrize(
    ("selection", "gates"),
    [
        (Selection(), ["acts", "safe", "launch"]),
        (Selection(only=["safe"]), ["safe"]),
        (Selection(only=["launch"]), ["acts", "launch"]),
        (Selection(only=["launch"], skip=["acts"]), ["launch"]),
    ],
)
def test_a_gate_runs_after_what_it_requires_unless_that_is_skipped(bundle, selection, gates):
    assert [each.id for each in selection.gates(bundle)] == gates
    assert not selection.partial


@pytest.mark.parametrize(
    ("selection", "case_ids"),
    [
        (Selection(suites=["one"]), "ab"),
        (Selection(cases=["b", "d"]), "bd"),
        (Selection(tags=["slow"]), "cd"),
        (Selection(suites=["one"], tags=["smoke", "slow"]), "a"),
    ],
)
def test_narrowing_keeps_only_matching_cases_and_their_gates(bundle, selection, case_ids):
    suites = [each for selected in selection.gates(bundle) for each in selected.file.suites]
    assert "".join(found.id for each in suites for found in each.cases) == case_ids
    assert selection.partial


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        (Selection(skip=["safee"]), 'Did you mean "safe"'),
        (Selection(suites=["one", "four"]), 'no suite "four"'),
        (Selection(cases=["z"]), 'no case "z"'),
        (Selection(tags=["fast"]), 'no tag "fast"'),
        (Selection(only=["safe"], skip=["safe"]), "leaves nothing"),
        (Selection(suites=["one"], cases=["d"]), "leaves nothing"),
    ],
)
def test_a_selection_of_something_unknown_or_of_nothing_is_refused(bundle, selection, message):
    with pytest.raises(BadSelection, match=message):
        selection.gates(bundle)
