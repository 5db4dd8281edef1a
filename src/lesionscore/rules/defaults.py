"""What a rule file need not say. Filling it in leaves the file's hash as it was."""

import msgspec

from lesionscore.language import LANGUAGES
from lesionscore.rules import case_task
from lesionscore.rules.model import Attribute, Rules, Setting, Value
from lesionscore.rules.task import Matching
from lesionscore.rules.task_wording import task_checklist, task_clauses
from lesionscore.rules.values import SharedValues

# Bounds of the size strata. They never change, since files in use rely on them.
VOLUME_BOUNDS = [100.0, 1000.0, 10000.0]
AREA_BOUNDS = [30.0, 300.0]
PIXEL_AREA_BOUNDS = [1024.0, 9216.0]
DIAMETER_BOUNDS = [6.0, 10.0, 30.0]
OTHER_METRICS = {"nsd", "hd", "hd95", "assd", "jaccard", "sensitivity", "ppv"}


def with_defaults(rules: Rules, released: Rules | None) -> Rules:
    """A built-in track's later version takes what it omits from `released`, its v1."""
    checklist = {}
    clauses = {}
    values = {}
    if released:
        checklist = released.checklist
        values = released.values
        cited = {entry.clause for name, entry in values.items() if name not in rules.values}
        clauses = {name: clause for name, clause in released.clauses.items() if name in cited}
        # A translation describes its own text, and no other.
        replaced = {f"{key}_{language}" for key in rules.checklist for language in LANGUAGES}
        checklist = {key: text for key, text in checklist.items() if key not in replaced}
    elif rules.matching:
        checklist = task_checklist(rules.matching)
        clauses = task_clauses(rules.matching)
        values = task_values(rules.matching)
    elif rules.findings:
        checklist = dict(case_task.CHECKLIST)
        clauses = case_task.case_clauses()
        values = case_task.case_values()
    return msgspec.structs.replace(
        rules,
        stated_sha256=rules.sha256,
        checklist=checklist | rules.checklist,
        clauses=clauses | rules.clauses,
        values=values | rules.values,
        attributes={name: _with_measure(rules, name) for name in rules.attributes},
    )


def task_values(matching: Matching) -> dict[str, Value]:
    """The values of a declared task that says nothing else."""
    shared = SharedValues()
    areas = PIXEL_AREA_BOUNDS if matching.units == "px" else AREA_BOUNDS
    settings: dict[str, tuple[str, Setting]] = {
        "curve_matching": ("GEN-9", shared.curve_matching),
        "binary_cut": ("GEN-11", shared.binary_cut),
        "fp_levels": ("MET-7", [*shared.fp_levels]),
    }
    if matching.geometry == "point":
        settings["size_bounds"] = "MET-12", [*DIAMETER_BOUNDS]
    else:
        settings["area_bounds"] = "MET-12", [*areas]
        if matching.geometry != "polygon":
            settings["size_bounds"] = "MET-12", [*VOLUME_BOUNDS]
    return {name: Value(value=value, clause=clause) for name, (clause, value) in settings.items()}


def _with_measure(rules: Rules, name: str) -> Attribute:
    """Format 1 had no `measure`: an overlap was IoU if its name ended so, and otherwise Dice.

    A name that promises another metric gets no measure, so that its file does not load.
    """
    attribute = rules.attributes[name]
    if rules.format > 1 or attribute.kind != "overlap" or attribute.measure:
        return attribute
    if name.endswith("iou"):
        return msgspec.structs.replace(attribute, measure="iou")
    if name.endswith("dice") or not OTHER_METRICS & set(name.lower().split("_")):
        return msgspec.structs.replace(attribute, measure="dice")
    return attribute
