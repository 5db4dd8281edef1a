"""A declared task's clauses and checklist. They are worded from its block, so they cannot drift."""

from lesionscore.rules.model import SITE_CLAUSE, Clause, shown
from lesionscore.rules.task import Hit, Matching

HITS = {
    "iou": ("IoU ≥ {limit}", "IoU ≥ {limit}"),
    "dice": ("Dice ≥ {limit}", "Dice ≥ {limit}"),
    "overlap": ("any overlap", "有任何重叠"),
    "distance": ("centres within {limit} {unit}", "中心距离 ≤ {limit} {unit}"),
    "radius": (
        "centres within {limit} × the reference's radius",
        "中心距离 ≤ 参考病灶半径的 {limit} 倍",
    ),
    "inside": ("the predicted centre inside the reference", "预测中心位于参考病灶内"),
}
TIERS = (" (by reference size, cut at {tiers})", "（按参考病灶大小分档，界值为 {tiers}）")
FLOOR = (", at least {bound}", "，下限 {bound}")
CEILING = (", at most {bound}", "，上限 {bound}")
ENGLISH, CHINESE = 0, 1
PAIRINGS = {
    "hungarian": "Hungarian: the most pairs, then the most IoU, then the least distance.",
    "greedy": "Greedy: in falling confidence, each prediction takes its best free lesion.",
    "any": "None: a lesion is found if anything hits it. A prediction that hits nothing is false.",
}
SHARED_CLAUSES = {
    SITE_CLAUSE: "The site's own attributes, penalties and weights, as this file gives them.",
    "GEN-7": "A bad value or file makes its case invalid, and its lesions are missed.",
    "GEN-9": "Curve matching is `{curve_matching}`.",
    "GEN-11": "A binary attribute is called from probability {binary_cut}.",
    "GEN-13": "A row marked `ignore` is no lesion, and a spare prediction that hits it is ignored.",
    "MET-1": "`dice` is the mean over reference lesions, with a miss as 0.",
    "MET-7": "`cpm` is the mean FROC sensitivity at {fp_levels} false positives per case.",
}


def _hit_text(hit: Hit, unit: str, language: int) -> str:
    limit = " / ".join(map(shown, hit.limits))
    text = HITS[hit.measure][language].format(limit=limit, unit=unit)
    if hit.tiers:
        text += TIERS[language].format(tiers=shown(hit.tiers))
    for words, bound in ((FLOOR, hit.floor), (CEILING, hit.ceiling)):
        if bound is not None:
            with_unit = shown(bound) if hit.measure in ("iou", "dice") else f"{bound:g} {unit}"
            text += words[language].format(bound=with_unit)
    return text


def hit_rule(matching: Matching) -> str:
    """What a hit is, in one sentence.

    >>> hit_rule(Matching(geometry="box", hit=[Hit("iou", 0.5), Hit("inside")]))
    'A hit has IoU ≥ 0.5, or the predicted centre inside the reference (TASK-3).'
    """
    ways = ", or ".join(_hit_text(hit, matching.units, ENGLISH) for hit in matching.hit)
    same_class = " It must be of the same class (TASK-7)." if matching.classes else ""
    return f"A hit has {ways} (TASK-3).{same_class}"


def _chinese_hit_rule(matching: Matching) -> str:
    ways = "，或".join(_hit_text(hit, matching.units, CHINESE) for hit in matching.hit)
    same_class = "类别必须相同（TASK-7）。" if matching.classes else ""
    return f"{ways}，即为命中（TASK-3）。{same_class}"


def _spare_hits(matching: Matching) -> str:
    is_false = matching.pairing != "any" and matching.extra_hits == "fp"
    outcome = "a false positive" if is_false else "ignored"
    return f"A spare prediction that hits a lesion is {outcome}."


def task_clauses(matching: Matching) -> dict[str, Clause]:
    """The clauses that apply to the task, and no others."""
    shape: str = matching.geometry

    if matching.dimensions:
        shape = f"{matching.dimensions}-D {shape}"
    texts = {"TASK-1": f"A lesion is a {shape}, measured in {matching.units}."}
    if matching.geometry == "mask":
        component = f"{matching.connectivity}-connected component"
        part = component if matching.lesions == "component" else "label"
        texts["TASK-2"] = f"When a label map is imported, each {part} becomes a lesion."
    texts["TASK-3"] = hit_rule(matching)
    texts["TASK-4"] = PAIRINGS[matching.pairing]
    texts["TASK-5"] = _spare_hits(matching)
    if matching.min_size:
        texts["TASK-6"] = (
            f"A reference lesion under {matching.min_size:g} {matching.units}³ ({matching.units}² "
            "in 2-D) is ignored. A smaller prediction without a match is dropped, and counted."
        )
    if matching.classes:
        texts["TASK-7"] = "Lesions match within their class, and `map` averages the classes."
    if matching.geometry != "point":
        texts["TASK-8"] = "`sq` is the mean IoU of the pairs, and `pq` is that times `f1`."
    bounds = {"point": "diameters of {size_bounds}", "polygon": "areas of {area_bounds}"}
    cut_at = bounds.get(matching.geometry, "volumes of {size_bounds}, or areas of {area_bounds}")
    texts["MET-12"] = f"Size strata are cut at {cut_at}. In each, all false positives count."
    return {name: Clause("given", text) for name, text in (texts | SHARED_CLAUSES).items()}


def task_checklist(matching: Matching) -> dict[str, str]:
    """The entries of a package's front page."""
    invalid = "A bad value (GEN-7)."
    if matching.geometry == "mask":
        invalid = "A bad value, an unreadable mask, or a grid that does not cover the reference."
    return {
        "matching": hit_rule(matching),
        "matching_zh": _chinese_hit_rule(matching),
        "one_to_one": f"{PAIRINGS[matching.pairing]} {_spare_hits(matching)}",
        "false_positives": "No. They enter no attribute metric.",
        "primary": "The annotation's `primary`, or a case's only lesion.",
        "nulls": "Any attribute. In the reference it leaves the sample; in a match it is `zero`.",
        "invalid": invalid,
    }
