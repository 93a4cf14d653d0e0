import json

from tests.support.bundles import behavior, case, cases, suite, write_bundle


def test_prove_passes_when_every_stand_in_is_caught(egbe, tmp_path):
    write_bundle(tmp_path, g=behavior(suite("s", case("a", "yes"), case("b", "no"))))
    result = egbe("prove", "--json", "-")
    report = json.loads(result.stdout)
    assert (result.returncode, report["verdict"], len(report["trials"])) == (0, "passed", 2)
    assert report["trials"][0] == {
        "gate": "g",
        "suite": "s",
        "standIn": 'always decides "yes"',
        "caught": True,
        "mend": None,
    }


def test_prove_says_what_case_to_add_when_a_stand_in_gets_through(egbe, tmp_path):
    write_bundle(tmp_path, g=behavior(suite("s", *cases(19), case("rare", "no"), minimum_pass_rate=0.95)))
    result = egbe("prove")
    assert result.returncode == 1
    assert 'Add cases that expect another decision than "yes"' in result.stdout


def test_a_red_gate_proves_nothing(egbe, tmp_path):
    write_bundle(tmp_path, g=behavior(suite("s", *cases(failing=1), case("b", "no"))))
    result = egbe("prove", "--json", "-")
    report = json.loads(result.stdout)
    assert (result.returncode, report["verdict"], report["trials"]) == (1, "blocked", [])
    assert "already red" in result.stderr
