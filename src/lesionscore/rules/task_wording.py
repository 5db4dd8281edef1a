"""A declared task's clauses and checklist. They are worded from its block, so they cannot drift."""

from lesionscore.messages import Message, joined
from lesionscore.rules.model import SITE_CLAUSE, Clause, shown
from lesionscore.rules.task import Hit, Matching

PAIRINGS = {
    "hungarian": Message("Hungarian: the most pairs, then the most IoU, then the least distance."),
    "greedy": Message("Greedy: in falling confidence, each prediction takes its best free lesion."),
    "any": Message(
        "None: a lesion is found if anything hits it. A prediction that hits nothing is false."
    ),
}
SHARED_CLAUSES = {
    SITE_CLAUSE: Message(
        "The site's own attributes, penalties and weights, as this file gives them."
    ),
    "GEN-7": Message("A bad value or file makes its case invalid, and its lesions are missed."),
    "GEN-9": Message("Curve matching is `{curve_matching}`."),
    "GEN-11": Message("A binary attribute is called from probability {binary_cut}."),
    "GEN-13": Message(
        "A row marked `ignore` is no lesion, and a spare prediction that hits it is ignored."
    ),
    "MET-1": Message("`dice` is the mean over reference lesions, with a miss as 0."),
    "MET-7": Message("`cpm` is the mean FROC sensitivity at {fp_levels} false positives per case."),
}


def _hit_text(hit: Hit, unit: str) -> Message:
    limit = " / ".join(map(shown, hit.limits))
    text = {
        "iou": Message("IoU ≥ {limit}", limit=limit),
        "dice": Message("Dice ≥ {limit}", limit=limit),
        "overlap": Message("any overlap"),
        "distance": Message("centres within {limit} {unit}", limit=limit, unit=unit),
        "radius": Message("centres within {limit} × the reference's radius", limit=limit),
        "inside": Message("the predicted centre inside the reference"),
    }[hit.measure]
    unit_of_bounds = "" if hit.measure in ("iou", "dice") else f" {unit}"
    if hit.tiers:
        text += Message(" (by reference size, cut at {tiers})", tiers=shown(hit.tiers))
    if hit.floor is not None:
        text += Message(", at least {bound}", bound=f"{hit.floor:g}{unit_of_bounds}")
    if hit.ceiling is not None:
        text += Message(", at most {bound}", bound=f"{hit.ceiling:g}{unit_of_bounds}")
    return text


def hit_rule(matching: Matching) -> str:
    """What a hit is, in one sentence.

    >>> hit_rule(Matching(geometry="box", hit=[Hit("iou", 0.5), Hit("inside")]))
    'A hit has IoU ≥ 0.5, or the predicted centre inside the reference (TASK-3).'
    """
    ways = joined(Message(", or "), (_hit_text(hit, matching.units) for hit in matching.hit))
    same_class = Message(" It must be of the same class (TASK-7).") if matching.classes else ""
    return Message("A hit has {ways} (TASK-3).{same_class}", ways=ways, same_class=same_class)


def _spare_hits(matching: Matching) -> str:
    is_false = matching.pairing != "any" and matching.extra_hits == "fp"
    outcome = Message("a false positive") if is_false else Message("ignored")
    return Message("A spare prediction that hits a lesion is {outcome}.", outcome=outcome)


def task_clauses(matching: Matching) -> dict[str, Clause]:
    """The clauses that apply to the task, and no others."""
    shape: str = matching.geometry

    if matching.dimensions:
        shape = f"{matching.dimensions}-D {shape}"
    texts: dict[str, str] = {
        "TASK-1": Message(
            "A lesion is a {shape}, measured in {units}.", shape=shape, units=matching.units
        )
    }
    if matching.geometry == "mask":
        component = Message(
            "{connectivity}-connected component", connectivity=matching.connectivity
        )
        part = component if matching.lesions == "component" else Message("label")
        texts["TASK-2"] = Message(
            "When a label map is imported, each {part} becomes a lesion.", part=part
        )
    texts["TASK-3"] = hit_rule(matching)
    texts["TASK-4"] = PAIRINGS[matching.pairing]
    texts["TASK-5"] = _spare_hits(matching)
    if matching.min_size:
        texts["TASK-6"] = Message(
            "A reference lesion under {min_size:g} {units}³ ({units}² in 2-D) is ignored. A "
            "smaller prediction without a match is dropped, and counted.",
            min_size=matching.min_size,
            units=matching.units,
        )
    if matching.classes:
        texts["TASK-7"] = Message(
            "Lesions match within their class, and `map` averages the classes."
        )
    if matching.geometry != "point":
        texts["TASK-8"] = Message("`sq` is the mean IoU of the pairs, and `pq` is that times `f1`.")
    bounds = {
        "point": Message("diameters of {size_bounds}"),
        "polygon": Message("areas of {area_bounds}"),
    }
    cut_at = bounds.get(
        matching.geometry, Message("volumes of {size_bounds}, or areas of {area_bounds}")
    )
    texts["MET-12"] = Message(
        "Size strata are cut at {cut_at}. In each, all false positives count.", cut_at=cut_at
    )
    return {name: Clause("given", text) for name, text in (texts | SHARED_CLAUSES).items()}


def task_checklist(matching: Matching) -> dict[str, str]:
    """The entries of a package's front page."""
    invalid = Message("A bad value (GEN-7).")
    if matching.geometry == "mask":
        invalid = Message(
            "A bad value, an unreadable mask, or a grid that does not cover the reference."
        )
    return {
        "matching": hit_rule(matching),
        "one_to_one": joined(" ", [PAIRINGS[matching.pairing], _spare_hits(matching)]),
        "false_positives": Message("No. They enter no attribute metric."),
        "primary": Message("The annotation's `primary`, or a case's only lesion."),
        "nulls": Message(
            "Any attribute. In the reference it leaves the sample; in a match it is `zero`."
        ),
        "invalid": invalid,
    }
