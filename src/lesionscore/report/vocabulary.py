"""The names that people use for what the tables call by a code."""

import re

from lesionscore.language import Words
from lesionscore.rules.model import Rules

TRACK_TITLES = {
    "masks": "Segmentation",
    "lung": "Lung nodules on CT",
    "kidney": "Kidney masses on CT",
    "aneurysm": "Intracranial aneurysms",
    "prostate": "Prostate MRI",
    "breast": "Mammography",
    "thyroid": "Thyroid ultrasound",
    "chest_xray": "Chest X-ray",
    "lesions": "Lesion detection",
}
PROPER_NAMES = {
    "luna16": "LUNA16",
    "coco": "COCO",
    "picai": "PI-CAI",
    "kits23": "KiTS23",
    "isles22": "ISLES22",
    "autopet": "autoPET",
    "pi_rads": "PI-RADS",
    "ti_rads": "TI-RADS",
    **{f"brats23-{kind}": f"BraTS23-{kind.upper()}" for kind in ("gli", "men", "met")},
}
OUTCOME_TITLES = {
    "fn": "Missed",
    "fp": "False positive",
    "tp": "Found",
    "ignored": "Ignored",
    "suppressed": "Suppressed",
    "below_threshold": "Below the threshold",
    "dropped": "Dropped",
    "discarded": "Discarded",
    "not_scored": "Not scored",
}
SIDE_TITLES = {"reference": "Reference", "prediction": "Prediction"}
# Names that mean the same in a built-in track and among a user's own labels.
LABEL_TITLES = {
    "mass": "Mass",
    "kidney_and_mass": "Kidney and mass",
    "tumor": "Tumour",
    "wt": "Whole tumour",
    "tc": "Tumour core",
    "et": "Enhancing tumour",
    "peripheral_zone": "Peripheral zone",
    "foreground": "Foreground",
    "calcification": "Calcification",
    "thrombus": "Thrombus",
    "gland": "Gland",
}
# The attributes, structures and subtasks of the built-in tracks.
SUBJECT_TITLES = LABEL_TITLES | {
    "malignant": "Malignancy",
    "malignant_primary": "Malignant primary lesions",
    "called_malignant": "Called malignant",
    "primary": "Primary lesions",
    "density": "Density",
    "size_class": "Size class",
    "location": "Location",
    "signs": "Signs",
    "pathology": "Pathology",
    "t_stage": "T stage",
    "subtype": "Subtype",
    "features": "Imaging features",
    "shape": "Shape",
    "segment": "Vessel segment",
    "ruptured": "Rupture",
    "saccular": "Saccular aneurysms",
    "neck_width_mm": "Neck width",
    "height_mm": "Dome height",
    "neck": "Neck point",
    "dome": "Dome point",
    "isup": "ISUP grade",
    "kind": "Kind of finding",
    "margin": "Margin",
    "calcification_morphology": "Calcification morphology",
    "calcification_distribution": "Calcification distribution",
    "extension": "Extrathyroidal extension",
    "t_significant": "Significant T stage",
    "finding": "Finding",
    "max_diameter_mm": "Largest diameter",
    "effusion_grade": "Effusion grade",
    "dice": "Dice",
    "polygon_dice": "Dice of polygons",
    "rectangle_iou": "IoU of boxes",
    "gland": "Whole gland",
    "bone": "Bone lesions",
    "case": "By case",
    "size": "Size",
    "predicted_size": "Predicted size",
    "centre": "Centre",
}
COUNT_TITLES = {
    "cases": "Cases",
    "tp": "Lesions found",
    "fp": "False positives",
    "fn": "Lesions missed",
    "ignored": "Ignored predictions",
    "fn_undelivered": "Missed because the case was not delivered",
    "below_threshold": "Predictions below the threshold",
    "missing_cases": "Missing cases",
    "invalid_cases": "Invalid cases",
    "cases_without_rows": "Cases with no row, taken as having no finding",
    "forged_cases": "Forged cases",
    "resampled_cases": "Resampled cases",
    "reoriented_cases": "Reoriented cases",
    "beyond_grid_cases": "Cases predicted beyond the reference's grid",
    "displaced_matches": "Matches that a weaker prediction took",
    "distance_only_hits": "Hits by distance alone",
    "misclassified": "Found, but put in the wrong class",
    "suppressed": "Suppressed predictions",
    "forbidden_fields": "Values given where none belongs",
    "split_lesions": "Lesions split into parts",
    "repaired_confidences": "Confidences that were repaired",
    "small_lesions": "Lesions under the least size",
    "dropped": "Predictions dropped as too small",
    "ignored_on_excluded": "Marks on excluded findings",
    "ignored_double_detections": "Further hits on a lesion",
    "over_the_cap": "Marks past the most that are scored",
    "outside_the_list": "Marks in scans outside the list",
    "unknown_category": "Boxes of an unknown category",
    "empty_reference": "Only in the prediction",
    "empty_prediction": "Missed altogether",
    "empty_both": "On neither side",
}
CODE_TITLES = {
    "unversioned_name": "The name gives no version",
    "rule_mismatch": "Made for other rules",
    "missing_checklist": "No checklist",
    "hash_mismatch": "Changed since sealing",
    "unreviewed_lesion": "A lesion was not reviewed",
    "primary_lesion": "No single primary lesion",
    "centre_mismatch": "A centre differs from its mask's",
    "unknown_case": "An unknown case",
    "schema": "A faulty table or file",
    "policy": "Against the acceptance policy",
}


def _titled(titles: dict[str, str], name: str, say: Words) -> str:
    return say(titles[name]) if name in titles else PROPER_NAMES.get(name, name.replace("_", " "))


def track_title(track: str, say: Words) -> str:
    """A site's own task goes by its name."""
    return _titled(TRACK_TITLES, track, say)


def subject_title(name: str, say: Words) -> str:
    """Of an attribute, a label, a structure or a column of the cases.

    >>> subject_title("t_stage", Words("en")), subject_title("label_2", Words("en"))
    ('T stage', 'Label 2')
    """
    if name.startswith("label_"):
        return label_title(name.removeprefix("label_"), say)
    return _titled(SUBJECT_TITLES, name, say)


def label_title(name: str, say: Words) -> str:
    """Users name their own labels, so a name must not take a meaning from one of our tracks.

    >>> label_title("bone", Words("en")), subject_title("bone", Words("en"))
    ('bone', 'Bone lesions')
    """
    if name.isdecimal():
        return say("Label {label}", label=name)
    return _titled(LABEL_TITLES, name, say)


def count_title(name: str, say: Words) -> str:
    """Of a count in `scores.json`, which may be one label's or one subtask's."""
    for ending in () if name in COUNT_TITLES else sorted(COUNT_TITLES, key=len, reverse=True):
        if name.endswith(f"_{ending}"):
            subject = subject_title(name.removesuffix(f"_{ending}"), say)
            return of_subject(subject, say(COUNT_TITLES[ending]), say)
    if name.startswith("fp_"):
        return of_subject(name.removeprefix("fp_"), say(COUNT_TITLES["fp"]), say)
    return _titled(COUNT_TITLES, name, say)


def code_title(code: str, say: Words) -> str:
    """Of a gate's code."""
    return _titled(CODE_TITLES, code, say)


def of_subject(subject: str, title: str, say: Words) -> str:
    """A title, after what it is of."""
    return f"{subject}{'：' if say.language == 'zh' else ': '}{title}"


def stratum_title(column: str, value: str, say: Words) -> str:
    """A subgroup's name.

    >>> stratum_title("size", "under 6 mm", Words("en"))
    'Size < 6 mm'
    >>> stratum_title("age", "over 54 to 59", Words("en"))
    'age > 54, ≤ 59'
    """
    if column in ("size", "predicted_size"):
        value = re.sub("^from", "≥", re.sub("^under", "<", value)).replace(" to ", "–")
    elif re.fullmatch(r"(up|over [-+.e\d]+)( to [-+.e\d]+)?", value):
        value = value.replace("up to", "≤").replace("over", ">").replace(" to ", ", ≤ ")
    elif value == "(other values)":
        value = say("(other values)")
    return f"{subject_title(column, say)} {value}"


def class_titles(rules: Rules, say: Words) -> dict[str, str]:
    """The Chinese names that a rule file gives its classes, if Chinese is asked for."""
    attributes = rules.attributes.values() if say.language == "zh" else ()
    return {
        name: chinese
        for attribute in attributes
        for name, chinese in attribute.classes.items()
        if chinese and not name.isdigit()
    }


def rounded(value: float | None) -> str:
    """About three digits, which is what a sample of patients can bear.

    >>> rounded(0.86776), rounded(4.567), rounded(45.67), rounded(4567.8), rounded(None)
    ('0.868', '4.57', '45.7', '4,568', '–')
    """
    if value is None:
        return "–"
    decimals = sum(abs(value) < bound for bound in (100, 10, 1.0000001))
    return f"{value:z,.{decimals}f}".replace("-", "−")
