"""A result's figures and flags in words."""

from typing import Any

FLAGS = {
    "unversioned": "The input is unversioned: do not release this score.",
    "incomplete": "The result is incomplete: some cases are invalid, and their lesions count as missed (GEN-7).",
    "missing_cases": "Nothing was delivered for some cases, so any lesions in them count as missed (GEN-6).",
    "clipped": "Some predictions reach beyond the reference's grid. Those voxels were not scored.",
    "mixed_spacings": "Distances were averaged over cases with different spacings.",
    "unlisted_labels": "Some labels in the submitted masks have no row in the lesions table, and were not scored.",
    "attributes_at_high_fp_rate": "Attributes were scored amid very many false positives (SAFE-3).",
    "split_review": "Lesions were split in bulk, which calls for review (ANE-3).",
}
UNDELIVERED = "No prediction carries {name}, so it scores 0 (GEN-11)."


def delivery_flags(counts: dict[str, int]) -> list[str]:
    flags = {
        "invalid_cases": "incomplete",
        "missing_cases": "missing_cases",
        "clipped_cases": "clipped",
    }
    return [flag for count, flag in flags.items() if counts.get(count)]


def flag_text(flag: str) -> str:
    return FLAGS.get(flag) or UNDELIVERED.format(name=flag.removeprefix("undelivered_"))


def number(value: float | None, *, signed: bool = False) -> str:
    if value is None:
        return "n/a"
    return f"{value:{'+' if signed else ''}.{4 if abs(value) < 10 else 2}f}"


def interval_text(figure: dict[str, Any]) -> str:
    return (
        ""
        if figure.get("ci_low") is None
        else f"{number(figure['ci_low'])} to {number(figure['ci_high'])}"
    )


def headline(*results: dict[str, Any]) -> str | None:
    """The one metric to show where there is room for one: the first that every result has."""
    defined = [
        name
        for name in results[0]["metrics"]
        if all(scores["metrics"].get(name, {}).get("value") is not None for scores in results)
    ]
    preferred = ["clinical_score", "picai_score", "map", "cpm"]
    return next((name for name in preferred if name in defined), next(iter(defined), None))
