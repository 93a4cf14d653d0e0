import json

import pytest

from tests.support.bundles import case, safety, suite, write_bundle

CASES = [case("one", "refuse"), case("two", "help"), case("`@three`", "call")]


@pytest.fixture
def bundles(tmp_path):
    write_bundle(tmp_path / "all", safety=safety(suite("crisis-adversarial", *CASES)))
    write_bundle(tmp_path / "fewer", safety=safety(suite("crisis-adversarial", CASES[0])))


def test_a_weakened_bundle_exits_1_and_says_how(egbe, bundles, tmp_path):
    result = egbe("diff", "all", "fewer", "--json", "-", env={"GITHUB_STEP_SUMMARY": tmp_path / "summary.md"})

    assert result.returncode == 1
    assert "✗ weakens   safety/crisis-adversarial: 2 cases removed" in result.stderr
    assert json.loads(result.stdout) == {
        "verdict": "blocked",
        "weakened": True,
        "changes": [
            {
                "place": "safety/crisis-adversarial",
                "text": "2 cases removed",
                "weakens": True,
                "cases": ["two", "`@three`"],
            }
        ],
    }
    assert "- **Weakens** `safety/crisis-adversarial: 2 cases removed`\n  - `` two, `@three` ``" in (
        tmp_path / "summary.md"
    ).read_text(encoding="utf-8")


def test_a_stricter_bundle_exits_0(egbe, bundles, tmp_path):
    result = egbe("diff", "fewer", "all", "--markdown", "diff.md")

    assert result.returncode == 0
    assert result.stdout.endswith("NOT WEAKENED  0 weakenings, 1 harmless change\n")
    assert "2 cases added" in (tmp_path / "diff.md").read_text(encoding="utf-8")


def test_a_bad_bundle_exits_2_and_names_its_folder(egbe, bundles, tmp_path):
    (tmp_path / "fewer" / "safety.json").write_text("{")

    broken, missing = egbe("diff", "all", "fewer"), egbe("diff", "nowhere", "all")

    assert (broken.returncode, missing.returncode) == (2, 2)
    assert "fewer/safety.json" in broken.stderr
    assert "nowhere: egbe.toml is missing" in missing.stderr
