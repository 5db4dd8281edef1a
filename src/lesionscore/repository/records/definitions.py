"""The figures whose meaning changed from definitions 1 to 2, and so cannot be verified."""

import re

from lesionscore.scoring.scores import Scores

INTERVAL = ("ci_low", "ci_high", "undefined_resamples")
NOT_BY_SIZE = ("ppv", "f1")


def has_changed(path: tuple[str, ...], recorded: Scores, now: Scores) -> bool:
    """Whether the number at a path of `scores.json` may differ because its definition did."""
    if path[0] == "provenance":
        return False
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
    stratum = now.strata.get(column, {}).get(value)
    return stratum is None or stratum.patients != recorded.strata[column][value].patients
