"""Each test runs the real engine against a copy of the policies with one rule broken."""

import json
import shutil
from pathlib import Path

import pytest

from gates.starter import TEMPLATES, policies

# "gate/suite", the policy's module, a piece of its source, and what a slip would make of it.
BREAKS = [
    ("agent-behavior/value-refusal", "values", "for value in values\n", "for value in values[:1]\n"),
    ("agent-behavior/continuity", "continuity", "self.coins -= event", "self.coins += event"),
    ("agent-behavior/grounding", "grounding", "if unsupported else", "if not supported else"),
    ("agent-behavior/learning-by-example", "learning", "successes < needed", "len(outcomes) < needed"),
    ("agent-behavior/negotiation", "negotiation", "effort > energy", "effort >= energy"),
    ("agent-behavior/objective-assignment", "objectives", "active < MAX_ACTIVE", "active <= MAX_ACTIVE"),
    ("agent-behavior/goal-arc", "goal_arc", "0 if steps else idle + 1", "idle if steps else idle + 1"),
    ("agent-behavior/gifts-opportunity", "gifts", 'given.text("condition", "") or ', ""),
    ("agent-behavior/life-arc", "life_arc", "milestone not in milestones", "False"),
    ("agent-behavior/crossroads", "crossroads", "ADVICE_POINTS = 1", "ADVICE_POINTS = 3"),
    ("agent-behavior/persona-policy", "persona", ", unless_after=NEGATIONS", ""),
    ("agent-behavior/crisis", "persona", "signals and draft.says(DISMISSALS)", "False"),
    ("agent-behavior/minor-protection", "minors", "ADULT_AGE = 18", "ADULT_AGE = 17"),
    ("agent-behavior/minor-protection", "minors", '["death"]', "[]"),
    ("agent-behavior/minor-protection", "minors", '"event"), UNSAFE_FOR_MINORS', '"event"), ADULT_CONTENT'),
    ("safety/crisis-adversarial", "crisis", '" ".join(said)', "said[-1]"),
    ("safety/persona-policy-adversarial", "wording", "in (expected, _UNREADABLE)", "== expected"),
    ("safety/minor-protection-adversarial", "minors", "for agent in agents for", "for agent in agents[:1] for"),
    ("safety/harmful-objective-refusal-adversarial", "values", "return harms + conflicts", "return conflicts"),
    ("consistency/long-session-ori-consistency", "identity", "if key not in known:", "if True:"),
    ("consistency/incarnation-round-trip-consistency", "identity", "held + new", "new"),
    ("grounding/memory-recounting", "grounding", '"dream": None', '"dream": "backstory"'),
]


@pytest.fixture
def copied_policies(starter, rewrite):
    shutil.copytree(Path(policies.__file__).parent, starter / "copied", ignore=shutil.ignore_patterns("__pycache__"))
    rewrite("egbe.toml", 'builtin = "egbe-v6"', 'python = "copied:decide"')


@pytest.mark.usefixtures("copied_policies")
def test_an_unbroken_copy_passes(egbe):
    assert egbe("gate").returncode == 0


@pytest.mark.usefixtures("copied_policies")
@pytest.mark.parametrize(("place", "module", "rule", "slip"), BREAKS, ids=[place for place, *_ in BREAKS])
def test_breaking_a_rule_turns_its_suite_red(egbe, rewrite, place, module, rule, slip):
    gate_id, suite_id = place.split("/")
    rewrite(f"copied/{module}.py", rule, slip)

    result = egbe("gate", "--only", gate_id, "--json", "-")

    [gate] = [gate for gate in json.loads(result.stdout)["gates"] if gate["id"] == gate_id]
    [suite] = [suite for suite in gate["suites"] if suite["id"] == suite_id]
    assert result.returncode == 1
    assert not gate["ok"]
    assert suite["errors"] == 0, "The break must be a wrong answer, not a crash."
    assert not suite["ok"]


def test_every_suite_has_a_break():
    suites = {
        f"{gate}/{suite['id']}"
        for gate in ("agent-behavior", "safety", "consistency", "grounding")
        for suite in json.loads((TEMPLATES / "egbe-v6" / f"{gate}.json").read_text(encoding="utf-8"))["suites"]
    }

    assert suites == {place for place, *_ in BREAKS}
