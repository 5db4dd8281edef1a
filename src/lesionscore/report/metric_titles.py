"""The names that people use for the metrics."""

from lesionscore.metrics.definition import CORRELATION, KAPPA, PER_CASE, POINTS, SHARE
from lesionscore.report.rendering import Words

TITLES = {
    "dice": "Dice",
    "iou": "IoU",
    "hd_mm": "Hausdorff distance",
    "hd95_mm": "HD95",
    "hd95_directed_mm": "Directed HD95",
    "assd_mm": "Mean surface distance",
    "nsd": "Normalised surface distance",
    "surface_dice": "Surface Dice",
    "surface_hd95_mm": "Area-weighted HD95",
    "surface_assd_mm": "Area-weighted mean surface distance",
    "cldice": "clDice",
    "reference_ml": "Reference volume",
    "prediction_ml": "Predicted volume",
    "volume_error_ml": "Volume error",
    "volume_difference_ml": "Absolute volume difference",
    "lesion_dice": "Lesion-wise Dice",
    "lesion_hd95_mm": "Lesion-wise HD95",
    "lesion_f1": "Lesion-wise F1",
    "lesion_count_difference": "Difference in lesion count",
    "false_positive_ml": "False-positive volume",
    "false_negative_ml": "False-negative volume",
    "sensitivity": "Sensitivity",
    "ppv": "Positive predictive value",
    "f1": "F1 score",
    "fp_per_case": "False positives per case",
    "ap": "Average precision",
    "map": "Mean average precision",
    "cpm": "CPM",
    "case_auc": "AUC by case",
    "auroc": "AUC by case",
    "picai_score": "PI-CAI score",
    "clinical_score": "Clinical score",
    "total_score": "Total score",
}
AREA_TITLES = {
    "reference_ml": "Reference area",
    "prediction_ml": "Predicted area",
    "volume_error_ml": "Area error",
}
WITHOUT_UNIT = (None, SHARE, KAPPA, CORRELATION, PER_CASE, POINTS)


def title_of(metric: str, unit: str | None, say: Words) -> str:
    """A metric's title, with its unit.

    >>> title_of("hd95_mm", "px", Words("en"))
    'HD95 (px)'
    """
    title = say(TITLES[metric]) if metric in TITLES else metric
    if metric in AREA_TITLES and (unit or "").endswith("²"):
        title = say(AREA_TITLES[metric])
    return title if unit in WITHOUT_UNIT else f"{title} ({say(unit or '')})"
