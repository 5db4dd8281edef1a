"""Reading `scores.json`, of this format and of every earlier one."""

from contextlib import suppress
from typing import Any

import msgspec

from lesionscore.errors import refusal
from lesionscore.formats.documents import parse_json
from lesionscore.messages import Message
from lesionscore.metrics.definition import ERROR, PER_CASE
from lesionscore.scoring.results.scores import FORMAT, Scores

FORMAT_1_HEADLINES = ("clinical_score", "picai_score", "map", "cpm")
LOWER_IS_BETTER = ("mm", "px", PER_CASE, ERROR)


class _Versioned(msgspec.Struct):
    format: int


def parse_scores(data: bytes, name: str) -> Scores:
    """Raises `Rejected` for a file that is damaged, or that a later release wrote."""
    with suppress(msgspec.DecodeError):
        if msgspec.json.decode(data, type=_Versioned).format == FORMAT:
            return msgspec.json.decode(data, type=Scores)
    document = parse_json(data, name)
    if not isinstance(document, dict) or document.get("format") not in range(1, FORMAT + 1):
        raise refusal(
            name,
            Message("it is not a result that this release reads"),
            Message("upgrade lesionscore"),
        )
    try:
        if document["format"] == 1:
            _from_format_1(document)
        return msgspec.convert(document, Scores)
    except (msgspec.ValidationError, KeyError, TypeError, AttributeError) as error:
        cause = Message("it is not a whole result ({error})", error=error)
        raise refusal(name, cause, Message("restore it from Git, or score again")) from None


def _from_format_1(document: Any) -> None:
    """Format 1 left a metric's direction, partner and family to be read from its unit and name."""
    metrics = document["metrics"]
    strata = (part for values in document.get("strata", {}).values() for part in values.values())
    for figures in (metrics, *(stratum["metrics"] for stratum in strata)):
        for name, figure in figures.items():
            figure["direction"] = "lower" if figure["unit"] in LOWER_IS_BETTER else "higher"
            figure["partner"] = _partner(name, metrics)
            if figure["clause"].startswith("SAFE"):
                figure["family"] = "safe"
            elif figure["clause"] == "coco":
                figure["family"] = "coco"
    defined = [name for name, figure in metrics.items() if figure["value"] is not None]
    leading = [name for name in FORMAT_1_HEADLINES if name in defined]
    document["headline"] = next(iter(leading + defined), None)
    flags = document.get("flags", [])
    document["undelivered"] = [
        flag.removeprefix("undelivered_") for flag in flags if flag.startswith("undelivered_")
    ]


def _partner(name: str, metrics: Any) -> str | None:
    if name in ("sensitivity", "bone_sensitivity"):
        return name.replace("sensitivity", "ppv")
    if name.endswith("dice") and name != "matched_dice":
        distance = name.removesuffix("dice") + "hd95_mm"
        return distance if distance in metrics else "matched_hd95_mm"
    return None
