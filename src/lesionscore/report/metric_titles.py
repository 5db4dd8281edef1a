"""The names that people use for the metrics, and what each one means."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from lesionscore.language import Words
from lesionscore.messages import Message
from lesionscore.metrics.definition import (
    AS_MEASURED,
    COEFFICIENT,
    CORRELATION,
    ERROR,
    KAPPA,
    MEDIAN,
    NONEMPTY,
    PER_CASE,
    POINTS,
    SHARE,
)
from lesionscore.report.vocabulary import known_class_title, of_subject, subject_title

# Of two masks. Each may be one label's, one structure's, or a mean.
MASK_TITLES = {
    "dice": (
        "Dice",
        Message("The overlap of two masks: twice the shared volume over the sum of both."),
    ),
    "iou": ("IoU", Message("The overlap of two shapes: the shared part over their union.")),
    "hd_mm": (
        Message("Hausdorff distance"),
        Message("The largest distance from either surface to the other."),
    ),
    "hd95_mm": ("HD95", Message("The 95th percentile of the distances between the two surfaces.")),
    "hd95_directed_mm": (
        Message("Directed HD95"),
        Message("The larger of the two directions' 95th percentiles."),
    ),
    "assd_mm": (
        Message("Mean surface distance"),
        Message("The mean distance between the two surfaces."),
    ),
    "nsd": (
        Message("Normalised surface distance"),
        Message("The share of both surfaces within the tolerance."),
    ),
    "surface_dice": (
        Message("Surface Dice"),
        Message("The share of both surfaces' area within the tolerance."),
    ),
    "surface_hd95_mm": (
        Message("Area-weighted HD95"),
        Message("HD95, with each piece weighed by its area."),
    ),
    "surface_assd_mm": (
        Message("Area-weighted mean surface distance"),
        Message("The mean surface distance, with each piece weighed by its area."),
    ),
    "added_path_mm": (
        Message("Added path length"),
        Message(
            "How much of the reference's outline must be drawn anew, added up over the slices."
        ),
    ),
    "cldice": (
        "clDice",
        Message("How far each side's centre line lies within the other side's mask."),
    ),
    "sensitivity": (
        Message("Sensitivity"),
        Message("The share of the reference's voxels that were predicted."),
    ),
    "ppv": (
        Message("Positive predictive value"),
        Message("The share of the predicted voxels that are right."),
    ),
    "reference_ml": (Message("Reference volume"), Message("The size of the reference's mask.")),
    "prediction_ml": (Message("Predicted volume"), Message("The size of the predicted mask.")),
    "volume_error_ml": (
        Message("Volume error"),
        Message("The predicted size minus the reference's."),
    ),
    "volume_difference_ml": (
        Message("Absolute volume difference"),
        Message("The volume error, without its sign."),
    ),
    "volume_lower_limit_ml": (
        Message("Lower limit of agreement"),
        Message("The mean volume error minus 1.96 SD."),
    ),
    "volume_upper_limit_ml": (
        Message("Upper limit of agreement"),
        Message("The mean volume error plus 1.96 SD."),
    ),
    "volume_icc": (
        Message("ICC of the volumes"),
        Message("How well the two sides' volumes agree. 1 is perfect."),
    ),
    "lesion_dice": (
        Message("Lesion-wise Dice"),
        Message("Dice, lesion by lesion. A miss or a false one scores 0."),
    ),
    "lesion_hd95_mm": (
        Message("Lesion-wise HD95"),
        Message("HD95, lesion by lesion, with a penalty for an error."),
    ),
    "lesion_f1": (
        Message("Lesion-wise F1"),
        Message("The F1 score of finding the lesions of a case."),
    ),
    "lesion_count_difference": (
        Message("Difference in lesion count"),
        Message("Between the two sides of a case."),
    ),
    "false_positive_ml": (
        Message("False-positive volume"),
        Message("Of the predictions that touch no lesion."),
    ),
    "false_negative_ml": (
        Message("False-negative volume"),
        Message("Of the lesions that no prediction touches."),
    ),
    "tp": (Message("Lesions found"), Message("How many a case has.")),
    "fp": (Message("False positives"), Message("How many a case has.")),
    "fn": (Message("Lesions missed"), Message("How many a case has.")),
}
DETECTION_TITLES = {
    "sensitivity": (
        Message("Sensitivity"),
        Message("The share of the reference lesions that were found."),
    ),
    "ppv": (
        Message("Positive predictive value"),
        Message("The share of the counted predictions that are right."),
    ),
    "f1": (
        Message("F1 score"),
        Message("The harmonic mean of sensitivity and positive predictive value."),
    ),
    "fp_per_case": (
        Message("False positives per case"),
        Message("The predictions that found no lesion, per case."),
    ),
    "ap": (
        Message("Average precision"),
        Message("The area under the curve of precision against sensitivity."),
    ),
}
WHOLE_TITLES = {
    **DETECTION_TITLES,
    "map": (
        Message("Mean average precision"),
        Message("Average precision, averaged over the classes."),
    ),
    "cpm": (
        "CPM",
        Message("The mean sensitivity at fixed numbers of false positives per case (FROC)."),
    ),
    "sq": (
        Message("Segmentation quality"),
        Message("The mean IoU of the lesions that were found."),
    ),
    "pq": (Message("Panoptic quality"), Message("Segmentation quality times the F1 score.")),
    "polygon_dice": (
        Message("Dice of polygons"),
        Message("The mean over the reference's polygons."),
    ),
    "rectangle_iou": (Message("IoU of boxes"), Message("The mean over the reference's boxes.")),
    "case_auc": (
        Message("AUC by case"),
        Message("How well the model ranks positive cases above negative ones."),
    ),
    "auroc": (
        Message("AUC by case"),
        Message("How well the model ranks positive cases above negative ones."),
    ),
    "case_sensitivity": (
        Message("Sensitivity by case"),
        Message("The share of the positive cases called positive."),
    ),
    "case_specificity": (
        Message("Specificity by case"),
        Message("The share of the negative cases called negative."),
    ),
    "case_ppv": (
        Message("PPV by case"),
        Message("Of the cases called positive, the share that are."),
    ),
    "case_npv": (
        Message("NPV by case"),
        Message("Of the cases called negative, the share that are."),
    ),
    "mean_auc": (
        Message("Mean AUC"),
        Message("The area under the ROC curve, averaged over the yes-or-no findings."),
    ),
    "marks_per_case": (Message("Marks per case"), Message("How many predictions a case has.")),
    "called_positive": (
        Message("Share called positive"),
        Message("The share of the cases that the model calls positive."),
    ),
    "failed_share": (
        Message("Share of failed cases"),
        Message("The share of the cases that are missing or invalid."),
    ),
    "failed_cases": (Message("Failed cases"), Message("How many cases are missing or invalid.")),
    "wafroc": (
        "wAFROC",
        Message("How often a lesion is rated above the worst false mark of a negative case."),
    ),
    "picai_score": (
        Message("PI-CAI score"),
        Message("The mean of average precision and AUC by case."),
    ),
    "clinical_score": (
        Message("Clinical score"),
        Message("The rules' weighted mean of the track's metrics."),
    ),
    "total_score": (
        Message("Total score"),
        Message("The clinical and authenticity scores together, out of 100."),
    ),
    "authenticity_score": (
        Message("Authenticity score"),
        Message("How well all kinds of forged image are spotted."),
    ),
    "not_human_score": (
        Message("Spotting images of no human"),
        Message("One part of the authenticity score."),
    ),
    "stitched_score": (
        Message("Spotting stitched images"),
        Message("One part of the authenticity score."),
    ),
    "duplicate_score": (
        Message("Spotting duplicates"),
        Message("One part of the authenticity score."),
    ),
    "localisation_iou_focal": (
        Message("Localisation of focal findings"),
        Message("The mean IoU of their boxes."),
    ),
    "localisation_iou_diffuse": (
        Message("Localisation of diffuse findings"),
        Message("The mean IoU of their boxes."),
    ),
    "localisation_iou_any_class": (
        Message("Localisation under any name"),
        Message("The mean IoU of the boxes, whatever finding the prediction names."),
    ),
}
# Of one attribute of the lesions.
STATISTIC_TITLES = {
    "matched_auc": (
        Message("AUC on found lesions only"),
        Message("It leaves out the misses, so it flatters."),
    ),
    "auc_pr": (
        Message("area under the PR curve"),
        Message("Average precision of the predicted probabilities."),
    ),
    "auc": ("AUC", Message("The area under the ROC curve. 0.5 is chance, and 1 is perfect.")),
    "accuracy": (Message("accuracy"), Message("The share of the answers that are right.")),
    "kappa": (
        Message("weighted kappa"),
        Message("Agreement beyond chance. A larger error counts more."),
    ),
    "f1": (Message("F1 score"), Message("It weighs the misses and the false alarms together.")),
    "mean_error": (
        Message("mean relative error"),
        Message("It shows the large errors that a median hides."),
    ),
    "error": (
        Message("median relative error"),
        Message("The error of a measurement, over its reference value."),
    ),
    "success": (
        Message("success rate"),
        Message("The share of the points that lie within the allowed distance."),
    ),
    "spearman_score": (
        Message("rank correlation"),
        Message("Spearman's correlation, scaled from 0 to 1."),
    ),
    "coverage": (
        Message("coverage"),
        Message("The share of the lesions that were found, and so were scored."),
    ),
    "brier": (
        Message("Brier score"),
        Message("The mean squared error of the probabilities. Lower is better."),
    ),
    "ece": (
        Message("calibration error"),
        Message("How far the probabilities are from the shares observed."),
    ),
}
# Of what is said of whole cases.
FINDING_TITLES = {
    "sensitivity": (Message("sensitivity"), WHOLE_TITLES["case_sensitivity"][1]),
    "specificity": (Message("specificity"), WHOLE_TITLES["case_specificity"][1]),
    "ppv": ("PPV", WHOLE_TITLES["case_ppv"][1]),
    "npv": ("NPV", WHOLE_TITLES["case_npv"][1]),
    "mcc": (
        Message("Matthews correlation"),
        Message("The correlation of the calls with the truth. 0 is chance, and 1 is perfect."),
    ),
    "balanced_accuracy": (
        Message("balanced accuracy"),
        Message("The share that is right within each class, averaged over the classes."),
    ),
    "macro_auc": (
        Message("macro AUC"),
        Message("Each class against the rest, with the same weight for each class."),
    ),
    "calibration_slope": (
        Message("calibration slope"),
        Message("It should be 1. Under 1, the probabilities are too extreme."),
    ),
    "calibration_intercept": (
        Message("calibration intercept"),
        Message("It should be 0. Under 0, the probabilities are too high."),
    ),
    "absolute_error": (
        Message("mean absolute error"),
        Message("How far a measurement is from the reference's, in that column's own unit."),
    ),
    "called_positive": (Message("share called positive"), WHOLE_TITLES["called_positive"][1]),
}
# What the names of the regions' metrics begin with.
OF_REGIONS = ("label_", "gland_", "peripheral_zone_", "mean_")
AREA_TITLES = {
    "reference_ml": Message("Reference area"),
    "prediction_ml": Message("Predicted area"),
    "volume_error_ml": Message("Area error"),
}
SIZE_TITLES = {
    "small": Message("Small objects"),
    "medium": Message("Medium objects"),
    "large": Message("Large objects"),
}
SIGNS = {">=": "≥", "<=": "≤"}
WITHOUT_UNIT = (None, SHARE, KAPPA, CORRELATION, PER_CASE, POINTS, ERROR, COEFFICIENT, AS_MEASURED)


class Meaning(NamedTuple):
    """A metric for a reader. A metric that is not known here goes by its name."""

    title: str
    definition: str = ""


def mask_meaning(column: str, say: Words, unit: str | None = None) -> Meaning:
    """Of a column of `cases.csv`."""
    title, definition = MASK_TITLES.get(column, (column, ""))
    if (unit or "").endswith("²"):
        title = AREA_TITLES.get(column, title)
    return Meaning(_with_unit(say(title), unit, say), say(definition))


def _with_unit(title: str, unit: str | None, say: Words) -> str:
    return title if unit in WITHOUT_UNIT else f"{title} ({unit})"


def meaning_of(name: str, say: Words, unit: str | None = None) -> Meaning:
    """Of a metric of `scores.json`. Results keep only its name, so that is what it goes by.

    >>> meaning_of("label_2_hd95_mm", Words("en"), "px").title
    'Label 2: HD95 (px)'
    """
    if name in WHOLE_TITLES:
        return Meaning(*map(say, WHOLE_TITLES[name]))
    if name in MASK_TITLES:
        return mask_meaning(name, say, unit)
    if name.endswith(NONEMPTY):
        title, definition = meaning_of(name.removesuffix(NONEMPTY), say, unit)
        without = say("Cases where one side is empty are left out.")
        return Meaning(
            say("{title}, where both have it", title=title), _joined(say, definition, without)
        )
    if name.endswith(MEDIAN):
        mean = name.removesuffix(MEDIAN)
        definition = say("Half of the values are smaller. A few total misses do not move it.")
        if mean.startswith("mean_"):
            title = meaning_of(mean.removeprefix("mean_"), say, unit).title
            return Meaning(say("{title}, mean of the labels' medians", title=title), definition)
        return Meaning(say("{title}, median", title=meaning_of(mean, say, unit).title), definition)
    return _of_pattern(name, say) or _of_subject(name, say, unit) or Meaning(name)


def _joined(say: Words, *sentences: str) -> str:
    return say.sentences(sentences)


def _of_pattern(name: str, say: Words) -> Meaning | None:
    if found := re.fullmatch(r"sensitivity_at_(.+)_fp", name):
        title = say("Sensitivity at {rate} FP per case", rate=found[1])
        return Meaning(title, say("One point of the FROC curve. FP stands for false positives."))
    if found := re.fullmatch(r"(.+)_(recall_at_10_fpr|precision_at_15_recall)", name):
        task = meaning_of(f"{found[1]}_score", say).title
        title = say(
            "recall at 10% false alarms" if "fpr" in found[2] else "precision at 15% recall"
        )
        return Meaning(of_subject(task, title, say), say("One of the competition's entry gates."))
    if found := re.fullmatch(r"cpm_under_(.+)mm", name):
        return Meaning(say("CPM under {size} mm", size=found[1]), say(WHOLE_TITLES["cpm"][1]))
    if found := re.fullmatch(r"(.*(?:map|ar))_(small|medium|large)", name):
        title, definition = meaning_of(found[1], say)
        return Meaning(of_subject(say(SIZE_TITLES[found[2]]), title, say), definition)
    if found := re.fullmatch(r"coco_map(\d*)", name):
        limit = f"0.{found[1]}" if found[1] else "0.50–0.95"
        title = say("COCO mAP at IoU {limit}", limit=limit)
        return Meaning(title, say("Mean average precision, by COCO's own protocol."))
    if found := re.fullmatch(r"coco_ar(\d*)", name):
        title = say("COCO recall, {count} per image", count=found[1] or 100)
        return Meaning(title, say("Mean sensitivity, with at most so many boxes of each class."))
    if found := re.fullmatch(r"(.+)_(sensitivity|specificity)_at_([\d.]+)_s[a-z]+", name):
        title = say("sensitivity at {level}% specificity", level=found[3])
        if found[2] == "specificity":
            title = say("specificity at {level}% sensitivity", level=found[3])
        definition = say("One point of the ROC curve. Its threshold was chosen on these cases.")
        return Meaning(of_subject(subject_title(found[1], say), title, say), definition)
    if name.startswith("ap_"):
        title, definition = map(say, DETECTION_TITLES["ap"])
        return Meaning(
            of_subject(known_class_title(name.removeprefix("ap_"), say), title, say), definition
        )
    return None


def _of_subject(name: str, say: Words, unit: str | None) -> Meaning | None:
    """A name that ends in a known metric, after the label, subtask or attribute that it is of."""
    tables: list[Mapping[str, tuple[str, str]]] = [FINDING_TITLES, MASK_TITLES, STATISTIC_TITLES]
    if name.removeprefix("bone_") in DETECTION_TITLES:
        tables = [DETECTION_TITLES]
    elif name.startswith(OF_REGIONS) and name.removeprefix("label_") not in FINDING_TITLES:
        tables = [MASK_TITLES, STATISTIC_TITLES, FINDING_TITLES]
    endings = [(end, table) for table in tables for end in table if name.endswith(f"_{end}")]
    if name.startswith("label_"):  # its `lesion` belongs to a name such as liver_lesion
        endings = [found for found in endings if not found[0].startswith("lesion_")]
    if not endings:
        return None
    ending, table = max(endings, key=lambda found: len(found[0]))
    subject = name.removesuffix(f"_{ending}")
    title, definition = map(say, table[ending])
    if table is MASK_TITLES:
        title = mask_meaning(ending, say, unit).title
    if subject == "mean":
        of_all = say("It is the mean over cases, and then over labels.")
        return Meaning(say("Mean {title}", title=title), _joined(say, definition, of_all))
    if subject == "matched":
        return Meaning(say("{title} of found lesions", title=title), definition)
    return Meaning(of_subject(subject_title(subject, say), title, say), definition)


def title_of(metric: str, unit: str | None, say: Words) -> str:
    """A metric's title, with its unit.

    >>> title_of("hd95_mm", "px", Words("en"))
    'HD95 (px)'
    """
    return meaning_of(metric, say, unit).title


def target_title(target: str, say: Words) -> str:
    """A registered target, with its metric's title.

    >>> target_title("sensitivity[age>=65]>=0.8", Words("en"))
    'Sensitivity (age ≥ 65) ≥ 0.8'
    """
    found = re.fullmatch(r"([^\[<>]+)(?:\[(.*)\])?([<>]=.*)", target)
    assert found, "a target is stored as `Target` writes it"
    metric, subgroup, bound = found.groups()
    title = meaning_of(metric, say).title
    if subgroup:
        conditions = (
            re.split("(>=|<=|[<>=])", each, maxsplit=1) for each in subgroup.split(", size")
        )
        worded = [
            say("in each subgroup by {column}", column=subject_title(column, say))
            if value == "*"
            else f"{column and subject_title(column, say)} {SIGNS.get(sign, sign)} {value}".strip()
            for column, sign, value in conditions
        ]
        title += f" ({', '.join(worded)})"
    limit = f"{100 * float(bound[2:]):g}%" if metric == "failed_share" else bound[2:]
    return f"{title} {SIGNS[bound[:2]]} {limit}"
