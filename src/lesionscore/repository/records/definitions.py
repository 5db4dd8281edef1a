"""The figures whose meaning has changed between two definitions, and so cannot be verified."""

import re

from lesionscore.rules.names import CHALLENGES
from lesionscore.scoring.results.scores import Scores

INTERVAL = ("ci_low", "ci_high", "undefined_resamples")
NOT_BY_SIZE = ("ppv", "f1")
TURNED_IN_THYROID = ("malignant_", "t_significant_", "clinical_score")


def has_changed(path: tuple[str, ...], recorded: Scores, now: Scores) -> bool:
    """Whether the number at a path of `scores.json` may differ because its definition did."""
    numbers = sorted(each.provenance.definitions or 1 for each in (recorded, now))
    crossed = range(numbers[0] + 1, numbers[1] + 1)
    return path[0] != "provenance" and any(
        changed(path, recorded, now)
        for number, changed in ((2, _changed_in_2), (3, _changed_in_3))
        if number in crossed
    )


def _changed_in_3(path: tuple[str, ...], recorded: Scores, now: Scores) -> bool:
    # MET-11 draws the patients in another order, and gives distances another interval.
    if path[-1] in INTERVAL:
        return True
    if path[0] == "counts":  # GEN-6
        return path[1] in ("missing_cases", "fn_undelivered") and recorded.has_lesions
    if path[0] == "strata" and _has_other_members(path[1], path[2], recorded, now):  # MET-12
        return True
    metric = "" if path[-1] == "patients" else path[-2]
    if recorded.track == "thyroid" and metric.startswith(TURNED_IN_THYROID):  # THY-9
        return True
    if "clean_cases_left_out" in now.flags and metric in ("dice", "false_negative_ml"):
        return True
    # MET-20, which a score group may cite. In a challenge, an undelivered case no longer scores 1.
    is_of_cases = metric.startswith("case_") or metric in ("clinical_score", "total_score")
    return bool(now.undelivered_cases) and (is_of_cases or recorded.track in CHALLENGES)


def _has_other_members(column: str, value: str, recorded: Scores, now: Scores) -> bool:
    stratum = now.strata.get(column, {}).get(value)
    return stratum is None or stratum.patients != recorded.strata[column][value].patients


def _changed_in_2(path: tuple[str, ...], recorded: Scores, now: Scores) -> bool:
    # MET-11 changed every interval. MET-14 can change any figure, where a grid was too small.
    if path[-1] in INTERVAL or recorded.counts.get("clipped_cases"):
        return True
    if path[0] == "counts":
        return path[1] == "clipped_cases"
    metric = "" if path[-1] == "patients" else path[-2]
    if path[0] == "strata" and _stratum_has_changed(path[1], path[2], metric, recorded, now):
        return True
    # MET-4 took 0/0 out of these means. Lung's small-nodule CPM is now named for its limit.
    is_voxel_share = not recorded.has_lesions and re.search(r"_(sensitivity|ppv)$", metric)
    is_renamed = metric == "cpm_under_10mm" and metric not in now.metrics
    return bool(is_voxel_share and _has_empty_sides(recorded)) or is_renamed


def _has_empty_sides(scores: Scores) -> bool:
    return bool(scores.counts.get("empty_reference") or scores.counts.get("empty_prediction"))


def _stratum_has_changed(
    column: str, value: str, metric: str, recorded: Scores, now: Scores
) -> bool:
    """MET-12. Groups differ where a column is cut at quartiles, or spellings are joined."""
    if column == "size" and recorded.has_lesions:
        return metric in NOT_BY_SIZE
    if column == "size":
        return value.startswith("under") and bool(recorded.counts.get("empty_reference"))
    return _has_other_members(column, value, recorded, now)
