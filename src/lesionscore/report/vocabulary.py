"""The names that people use for what the tables call by a code."""

import re
from collections.abc import Mapping

from lesionscore.language import Words
from lesionscore.messages import COLON, Message, joined
from lesionscore.rules.model import Rules

TRACK_TITLES = {
    "masks": Message("Segmentation"),
    "lung": Message("Lung nodules on CT"),
    "kidney": Message("Kidney masses on CT"),
    "aneurysm": Message("Intracranial aneurysms"),
    "prostate": Message("Prostate MRI"),
    "breast": Message("Mammography"),
    "thyroid": Message("Thyroid ultrasound"),
    "chest_xray": Message("Chest X-ray"),
    "lesions": Message("Lesion detection"),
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
    "fn": Message("Missed"),
    "fp": Message("False positive"),
    "tp": Message("Found"),
    "ignored": Message("Ignored"),
    "suppressed": Message("Suppressed"),
    "below_threshold": Message("Below the threshold"),
    "dropped": Message("Dropped"),
    "discarded": Message("Discarded"),
    "not_scored": Message("Not scored"),
}
SIDE_TITLES = {"reference": Message("Reference"), "prediction": Message("Prediction")}
# Names that mean the same in a built-in track and among a user's own labels.
LABEL_TITLES = {
    "mass": Message("Mass"),
    "kidney_and_mass": Message("Kidney and mass"),
    "tumor": Message("Tumour"),
    "wt": Message("Whole tumour"),
    "tc": Message("Tumour core"),
    "et": Message("Enhancing tumour"),
    "peripheral_zone": Message("Peripheral zone"),
    "foreground": Message("Foreground"),
    "calcification": Message("Calcification"),
    "thrombus": Message("Thrombus"),
    "gland": Message("Gland"),
}
# The attributes, structures and subtasks of the built-in tracks.
SUBJECT_TITLES = LABEL_TITLES | {
    "malignant": Message("Malignancy"),
    "malignant_primary": Message("Malignant primary lesions"),
    "called_malignant": Message("Called malignant"),
    "primary": Message("Primary lesions"),
    "density": Message("Density"),
    "size_class": Message("Size class"),
    "location": Message("Location"),
    "signs": Message("Signs"),
    "pathology": Message("Pathology"),
    "t_stage": Message("T stage"),
    "subtype": Message("Subtype"),
    "features": Message("Imaging features"),
    "shape": Message("Shape"),
    "segment": Message("Vessel segment"),
    "ruptured": Message("Rupture"),
    "saccular": Message("Saccular aneurysms"),
    "neck_width_mm": Message("Neck width"),
    "height_mm": Message("Dome height"),
    "neck": Message("Neck point"),
    "dome": Message("Dome point"),
    "isup": Message("ISUP grade"),
    "kind": Message("Kind of finding"),
    "margin": Message("Margin"),
    "calcification_morphology": Message("Calcification morphology"),
    "calcification_distribution": Message("Calcification distribution"),
    "extension": Message("Extrathyroidal extension"),
    "t_significant": Message("Significant T stage"),
    "finding": Message("Finding"),
    "max_diameter_mm": Message("Largest diameter"),
    "effusion_grade": Message("Effusion grade"),
    "dice": "Dice",
    "polygon_dice": Message("Dice of polygons"),
    "rectangle_iou": Message("IoU of boxes"),
    "gland": Message("Whole gland"),
    "bone": Message("Bone lesions"),
    "case": Message("By case"),
    "size": Message("Size"),
    "predicted_size": Message("Predicted size"),
    "centre": Message("Centre"),
}
COUNT_TITLES = {
    "cases": Message("Cases"),
    "tp": Message("Lesions found"),
    "fp": Message("False positives"),
    "fn": Message("Lesions missed"),
    "ignored": Message("Ignored predictions"),
    "fn_undelivered": Message("Missed because the case was not delivered"),
    "below_threshold": Message("Predictions below the threshold"),
    "missing_cases": Message("Missing cases"),
    "invalid_cases": Message("Invalid cases"),
    "cases_without_rows": Message("Cases with no row, taken as having no finding"),
    "forged_cases": Message("Forged cases"),
    "resampled_cases": Message("Resampled cases"),
    "reoriented_cases": Message("Reoriented cases"),
    "beyond_grid_cases": Message("Cases predicted beyond the reference's grid"),
    "displaced_matches": Message("Matches that a weaker prediction took"),
    "distance_only_hits": Message("Hits by distance alone"),
    "misclassified": Message("Found, but put in the wrong class"),
    "suppressed": Message("Suppressed predictions"),
    "forbidden_fields": Message("Values given where none belongs"),
    "split_lesions": Message("Lesions split into parts"),
    "repaired_confidences": Message("Confidences that were repaired"),
    "small_lesions": Message("Lesions under the least size"),
    "dropped": Message("Predictions dropped as too small"),
    "ignored_on_excluded": Message("Marks on excluded findings"),
    "ignored_double_detections": Message("Further hits on a lesion"),
    "over_the_cap": Message("Marks past the most that are scored"),
    "outside_the_list": Message("Marks in scans outside the list"),
    "unknown_category": Message("Boxes of an unknown category"),
    "empty_reference": Message("Only in the prediction"),
    "empty_prediction": Message("Missed altogether"),
    "empty_both": Message("On neither side"),
}
CODE_TITLES = {
    "unversioned_name": Message("The name gives no version"),
    "rule_mismatch": Message("Made for other rules"),
    "missing_checklist": Message("No checklist"),
    "hash_mismatch": Message("Changed since sealing"),
    "unreviewed_lesion": Message("A lesion was not reviewed"),
    "primary_lesion": Message("No single primary lesion"),
    "centre_mismatch": Message("A centre differs from its mask's"),
    "unknown_case": Message("An unknown case"),
    "schema": Message("A faulty table or file"),
    "policy": Message("Against the acceptance policy"),
}


def _titled(titles: Mapping[str, str], name: str, say: Words) -> str:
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
    return say.message(joined(COLON, [subject, title]))


def stratum_title(column: str, value: str, say: Words) -> str:
    """A subgroup's name.

    >>> stratum_title("size", "under 6 mm", Words("en"))
    'Size < 6 mm'
    >>> stratum_title("age", "over 54 to 59", Words("en"))
    'age > 54, ≤ 59'
    """
    if column in ("size", "predicted_size"):
        value = re.sub("^from", "≥", re.sub("^under", "<", value)).replace(Message(" to "), "–")
    elif re.fullmatch(r"(up|over [-+.e\d]+)( to [-+.e\d]+)?", value):
        value = (
            value.replace(Message("up to"), "≤")
            .replace("over", ">")
            .replace(Message(" to "), ", ≤ ")
        )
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
