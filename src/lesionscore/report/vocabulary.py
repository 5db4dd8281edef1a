"""The names that people use for what the tables call by a code."""

import re
from collections.abc import Mapping
from functools import cache

from lesionscore.inputs.manifests import NAME
from lesionscore.language import SOURCE_LANGUAGE, Words
from lesionscore.messages import COLON, Message, joined
from lesionscore.rules.loading import load_rules
from lesionscore.rules.model import Rules
from lesionscore.rules.names import BUILT_IN

TRACK_TITLES = {
    "masks": Message("Segmentation"),
    "lung": Message("Lung nodules on CT"),
    "kidney": Message("Kidney masses on CT"),
    "aneurysm": Message("Intracranial aneurysms"),
    "prostate": Message("Prostate MRI"),
    "breast": Message("Mammography"),
    "thyroid": Message("Thyroid ultrasound"),
    "chest_xray": Message("Chest X-ray"),
    "glioma": Message("Glioma"),
    "lesions": Message("Lesion detection"),
    "diagnosis": Message("Diagnosis"),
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
OVERALL_TITLES = {
    "met": Message("Passed"),
    "not met": Message("Not passed"),
    "not tested": Message("Undecided"),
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
    "tumour": Message("Tumour"),
    "core": Message("Tumour core"),
    "flair": Message("Abnormal area on FLAIR"),
    "enhancement": Message("Enhancement"),
    "necrosis": Message("Necrosis"),
    "cystic_change": Message("Cystic change"),
    "hemorrhage": Message("Haemorrhage"),
    "lobulation": Message("Lobulation"),
    "margin_clear": Message("Clear margin"),
    "who_grade": Message("WHO grade"),
    "morphology": Message("Morphology"),
    "signal_t2": Message("Signal on T2"),
    "signal_flair": Message("Signal on FLAIR"),
    "enhancement_pattern": Message("Pattern of enhancement"),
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
    "class": Message("Class"),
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
    "dropped_pairs": Message("Duplicate pairs past the cap"),
    "median_processing_ms": Message("Median processing time (ms)"),
    "void_segmentations": Message("Cases whose masks score 0 for their format"),
    "partly_answered_cases": Message("Cases with an empty answer"),
    "unanswered": Message("Findings without an answer"),
    "references_left_out": Message("Cases left out, for want of a prediction"),
    "predictions_without_reference": Message("Predictions left out, for want of a reference"),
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
SPLIT_TITLES = {"validation": Message("Validation set"), "test": Message("Test set")}
SPLIT_WORDS = {"validation": Message("validation"), "test": Message("test")}
SHAPE_TITLES = {
    "mask": Message("mask"),
    "box": Message("box"),
    "point": Message("point"),
    "polygon": Message("polygon"),
    "case": Message("whole case"),
}
COLUMN_TITLES = {
    "case_id": Message("Case id"),
    "patient_id": Message("Patient id"),
    "centre": Message("Hospital or centre"),
    "positive": Message("Whether the case is positive"),
    "spacing_x": Message("Pixel width in mm"),
    "spacing_y": Message("Pixel height in mm"),
    "spacing_z": Message("Distance between slices in mm"),
    "lesion_id": Message("Lesion id"),
    "x": Message("Centre x"),
    "y": Message("Centre y"),
    "z": Message("Centre z"),
    "box_width": Message("Box: width"),
    "box_height": Message("Box: height"),
    "box_depth": Message("Box: depth"),
    "x_min": Message("Box: least x"),
    "y_min": Message("Box: least y"),
    "z_min": Message("Box: least z"),
    "x_max": Message("Box: greatest x"),
    "y_max": Message("Box: greatest y"),
    "z_max": Message("Box: greatest z"),
    "polygon": Message("Outline, as a list of points"),
    "diameter_mm": Message("Diameter in mm"),
    "diameter_px": Message("Diameter in pixels"),
    "confidence": Message("Confidence, from 0 to 1"),
    "case_probability": Message("Probability for the whole case"),
    "primary": Message("Whether it is the primary lesion"),
    "ignore": Message("Whether it is to be ignored"),
    "status": Message("Review status"),
}
MEANING_TITLES = {"drop": Message("left out"), "ignore": Message("Ignored")}
THRESHOLD_RULES = {
    "max_f1": Message("the best F1 score"),
    "max_clinical_score": Message("the best clinical score"),
    "fp_per_case": Message("at most {target} false positives per case"),
    "sensitivity": Message("a sensitivity of at least {target}"),
}
# Rule files give these classes only a number, and perhaps a Chinese name.
NUMBERED_CLASSES = {
    "location": {
        "1": Message("Left lobe, upper"),
        "2": Message("Left lobe, middle"),
        "3": Message("Left lobe, lower"),
        "4": Message("Right lobe, upper"),
        "5": Message("Right lobe, middle"),
        "6": Message("Right lobe, lower"),
        "7": Message("Isthmus"),
    },
    "extension": {
        "1": Message("No invasion"),
        "2": Message("Invades the capsule"),
        "3": Message("Invades nearby soft tissue"),
        "4": Message("Invades a vessel"),
    },
}


def _titled(titles: Mapping[str, str], name: str, say: Words) -> str:
    return say(titles[name]) if name in titles else PROPER_NAMES.get(name, name.replace("_", " "))


def track_title(track: str, say: Words) -> str:
    """A site's own task goes by its name."""
    return _titled(TRACK_TITLES, track, say)


def _of_set(titles: Mapping[str, str], name: str, say: Words) -> str:
    split, _, own_name = name.partition("-")
    if split not in titles:
        return name
    title = titles[split]
    return say("{split} ({own_name})", split=title, own_name=own_name) if own_name else say(title)


def set_title(name: str, say: Words) -> str:
    """A set is a split, and may have a name of its own.

    >>> set_title("test-north", Words("en")), set_in_a_sentence("test", Words("en"))
    ('Test set (north)', 'test')
    """
    return _of_set(SPLIT_TITLES, name, say)


def set_in_a_sentence(name: str, say: Words) -> str:
    """For a message that has the word "set" itself."""
    return _of_set(SPLIT_WORDS, name, say)


def package_title(name: str | None, say: Words) -> str:
    """What a package's name says beside its track and set.

    >>> package_title("t1-lung_rules-v1_labels-v3", Words("en"))
    'labels v3, rules v1'
    """
    parts = NAME.fullmatch(name or "")
    if not parts:
        return name or ""
    return say("labels {labels}, rules {rules}", labels=parts["labels"], rules=parts["rules"])


def guideline_title(version: str, say: Words) -> str:
    """Labels that were imported without one have the guideline `unstated`."""
    return say("not stated") if version == "unstated" else version


def shape_title(name: str, say: Words) -> str:
    """Of a lesion's geometry."""
    return say(SHAPE_TITLES[name]) if name in SHAPE_TITLES else name


def column_title(name: str, say: Words) -> str:
    """Of a column that a table lacks, or has a fault in. Our names are English already."""
    titles = SUBJECT_TITLES | COLUMN_TITLES
    return say(titles[name]) if name in titles and say.language != SOURCE_LANGUAGE else name


def meaning_title(name: str, say: Words) -> str:
    """What a source's class has become."""
    return say(MEANING_TITLES[name]) if name in MEANING_TITLES else known_class_title(name, say)


def threshold_rule_title(rule: str, say: Words) -> str:
    """Of a registered rule.

    >>> threshold_rule_title("fp_per_case=2", Words("en"))
    'at most 2 false positives per case'
    """
    name, _, target = rule.partition("=")
    if name == "fixed":
        return say("the fixed value {target}", target=target.replace(",", ", ").replace(":", " "))
    return say(THRESHOLD_RULES[name], target=target or "…") if name in THRESHOLD_RULES else rule


def subject_title(name: str, say: Words) -> str:
    """Of an attribute, a label, a structure or a column of the cases.

    >>> subject_title("t_stage", Words("en")), subject_title("label_2", Words("en"))
    ('T stage', 'Label 2')
    """
    if "." in name:  # one class of a finding
        finding, _, label = name.partition(".")
        return f"{subject_title(finding, say)} = {label.replace('_', ' ')}"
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
        finding = known_class_title(name.removeprefix("fp_"), say)
        return of_subject(finding, say(COUNT_TITLES["fp"]), say)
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
    return f"{subject_title(column, say)} {stratum_value(column, value, say)}"


def stratum_value(column: str, value: str, say: Words) -> str:
    """A subgroup's name, where its column stands elsewhere."""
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
    return value


def class_titles(rules: Rules, say: Words) -> dict[str, str]:
    """The Chinese names that a rule file gives its classes, if Chinese is asked for."""
    attributes = rules.attributes.values() if say.language == "zh" else ()
    return {
        name: chinese
        for attribute in attributes
        for name, chinese in attribute.classes.items()
        if chinese and not name.isdigit()
    }


def class_title(rules: Rules, attribute: str, name: str, say: Words) -> str:
    """One class of an attribute. It is never a bare number.

    >>> lung, say = load_rules("lung", "v1"), Words("en")
    >>> class_title(lung, "t_stage", "2", say), class_title(lung, "density", "PartSolid", say)
    ('T2', 'Part solid')
    """
    field = rules.attributes.get(attribute) or rules.findings.get(attribute)
    chinese = field.classes.get(name) if field else ""
    if chinese and say.language == "zh":
        return chinese
    if not name.isdecimal():
        return _in_words(name) if rules.track in BUILT_IN else name.replace("_", " ")
    if rules.track == "thyroid" and name in NUMBERED_CLASSES.get(attribute, ()):
        return say(NUMBERED_CLASSES[attribute][name])
    return f"T{name}" if attribute == "t_stage" else f"{subject_title(attribute, say)} {name}"


def _in_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).capitalize().replace("/", ", ")


@cache
def _chinese_names() -> dict[str, str]:
    """Where two tracks share a name, that of a finding wins, since findings name metrics."""
    attributes = [
        each for track in BUILT_IN for each in load_rules(track, "v1").attributes.values()
    ]
    return {
        name: chinese
        for attribute in sorted(attributes, key=lambda each: each.kind == "name")
        for name, chinese in attribute.classes.items()
        if chinese and not name.isdecimal()
    }


def known_class_title(name: str, say: Words) -> str:
    """A class by its name alone, as a metric or a message has it. A user's own stays as it is."""
    if name not in _chinese_names():
        return name
    return _chinese_names()[name] if say.language == "zh" else _in_words(name)


def rounded(value: float | None) -> str:
    """About three digits, which is what a sample of patients can bear.

    >>> rounded(0.86776), rounded(4.567), rounded(45.67), rounded(4567.8), rounded(None)
    ('0.868', '4.57', '45.7', '4,568', '–')
    """
    if value is None:
        return "–"
    decimals = sum(abs(value) < bound for bound in (100, 10, 1.0000001))
    return f"{value:z,.{decimals}f}".replace("-", "−")
