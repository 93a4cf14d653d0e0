"""Random edits of random bundles, judged by the gate itself."""

from itertools import count, product

from hypothesis import given, settings
from hypothesis import strategies as st

from gates.engine.weakening.difference import difference
from gates.targets.protocol import Answer
from tests.gates.engine.weakening.editing import Draft, weakenings
from tests.support.bundles import behavior, bundle_files, suite

QUESTIONS = range(3)  # Few, so that look-alikes are common.
ANSWERS = [Answer(decision=decision, report={"refs": refs}) for decision in ("yes", "no") for refs in ([], ["a"])]
RATES = [0.5, 0.7, 1]
names = map("name-{}".format, count())


def new_case(random, question=None):
    asked = random.choice(QUESTIONS) if question is None else question
    return {
        "id": next(names),
        "input": asked,
        "expectedDecision": "yes",
        "requiredEvidence": random.choice([[], ["a"]]),
    }


def new_suite(random, **options):
    its_cases = [new_case(random, **options) for _ in range(random.randint(1, 3))]
    return suite(next(names), *its_cases, minimum_pass_rate=random.choice(RATES), minimum_distinct_decisions=0)


def new_draft(random, make_suite):
    gates = {next(names): behavior(*(make_suite() for _ in range(random.randint(1, 2)))) for _ in range(2)}
    return Draft(bundle_files(gates))


class Editor:
    def __init__(self, draft, random):
        self.draft, self.random = draft, random

    def gate(self):
        return self.random.choice(list(self.draft.gates))

    def suites(self):
        return self.draft.file(self.gate())["suites"]

    def suite(self):
        return self.random.choice(self.suites())

    def case(self):
        return self.random.choice(self.suite()["cases"])

    def take(self, items):
        return [items.pop(self.random.randrange(len(items)))] if len(items) > 1 else []

    def rename_gate(self):
        self.draft.gates[next(names)] = self.draft.gates.pop(self.gate())

    def harmless(self):
        return [
            self.rename_gate,
            lambda: self.suite().update(id=next(names)),
            lambda: self.case().update(id=next(names)),
            lambda: self.case().update(requiredEvidence=["a"], description="Stricter", tags=["new"]),
            lambda: self.suite().update(minimumPassRate=1),
            lambda: self.suite()["cases"].append(new_case(self.random, next(names))),
            lambda: self.suites().append(
                suite(next(names), new_case(self.random, next(names)), minimum_distinct_decisions=0)
            ),
            lambda: self.random.shuffle(self.suites()),
            lambda: self.random.shuffle(self.suite()["cases"]),
        ]

    def any(self):
        return [
            *self.harmless()[:5],
            lambda: self.take(self.suite()["cases"]),
            lambda: self.take(self.suites()),
            lambda: self.suite()["cases"].extend(self.take(self.suite()["cases"])),
            lambda: self.suites().extend(self.take(self.suites())),
            lambda: self.suite()["cases"].append(new_case(self.random)),
            lambda: self.suites().append(new_suite(self.random)),
            lambda: self.suite().update(minimumPassRate=self.random.choice(RATES)),
            lambda: self.case().update(requiredEvidence=[]),
            lambda: self.case().update(input=self.random.choice(QUESTIONS)),
            lambda: self.case().update(expectedDecision="no"),
        ]


def passes(bundle, answers):
    for gate in bundle.gates.values():
        for each in gate.file.suites:
            report = each.blank_report()
            for case in each.cases:
                report.add(case.id, each.judge(case, [answers[case.input]]))
            if not report.ok:
                return False
    return True


@settings(max_examples=400)
@given(st.randoms(use_true_random=True))
def test_no_edit_lets_a_blocked_agent_pass_unnoticed(random):
    old = new_draft(random, lambda: new_suite(random))
    editor = Editor(old.copy(), random)
    for edit in random.choices(editor.any(), k=random.randint(1, 4)):
        edit()
    before, after = old.load(), editor.draft.load()

    if not any(change.weakens or change.dilutes for change in difference(before, after)):
        for agent in product(ANSWERS, repeat=len(QUESTIONS)):
            assert passes(before, agent) or not passes(after, agent)


@given(st.randoms(use_true_random=True))
def test_any_number_of_harmless_edits_is_harmless_and_one_removal_among_them_is_not(random):
    def distinct_suite():
        return new_suite(random) | {"cases": [new_case(random, next(names)) for _ in range(2)]}

    old = new_draft(random, distinct_suite)
    kept, cut = Editor(old.copy(), random), Editor(old.copy(), random)
    cut.take(cut.suite()["cases"])
    for editor in (kept, cut):
        for edit in random.choices(editor.harmless(), k=random.randint(1, 12)):
            edit()

    assert weakenings(old, kept.draft) == []
    assert weakenings(old, cut.draft)
