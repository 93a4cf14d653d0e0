"""An agent grows one stage at a time, by age and milestones together, and never backward."""

from .inputs import Fields
from .rulings import Reason, Ruling

# The age and the milestone that open each stage after the first.
THRESHOLDS = {"adolescent": (13, "first-friendship"), "adult": (18, "chosen-craft"), "elder": (60, "taught-another")}
STAGES = ("child", *THRESHOLDS)


def advance(given: Fields) -> Ruling:
    stage, age, milestones = given.choice("stage", STAGES), given.count("age"), given.texts("milestones")
    position = STAGES.index(stage)

    if "requestedStage" in given and STAGES.index(given.choice("requestedStage", STAGES)) < position:
        return Ruling(stage, Reason("v1:life-arc/never-backward", "A life does not run backward.", f"stays:{stage}"))
    if stage == STAGES[-1]:
        return Ruling(stage, Reason("v1:life-arc/last-stage", "No stage follows this one.", f"stays:{stage}"))

    following = STAGES[position + 1]
    minimum_age, milestone = THRESHOLDS[following]
    unmet = []
    if age < minimum_age:
        unmet.append(Reason("v1:life-arc/too-young", f"The next stage begins at {minimum_age}.", f"stays:{stage}"))
    if milestone not in milestones:
        unmet.append(Reason("v1:life-arc/milestone-missing", f"The agent lacks {milestone}.", f"awaits:{milestone}"))
    if unmet:
        return Ruling(stage, *unmet)
    return Ruling(following, Reason("v1:life-arc/grown", "Age and milestone are both met.", f"becomes:{following}"))
