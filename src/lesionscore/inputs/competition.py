"""The competition's own prediction files, as the tables of a submission.

The layouts are second-hand and unconfirmed, so keys are read without regard to case.
"""

import posixpath
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lesionscore.errors import Problem, Rejected, Unusable, blaming, refusal
from lesionscore.formats.archives import inner_path
from lesionscore.formats.cells import NO, YES, as_number
from lesionscore.formats.documents import MAX_JSON_BYTES, parse_json, read_json
from lesionscore.formats.files import read_text
from lesionscore.formats.tables import Table, table_of_records
from lesionscore.geometry.boxes import BOX
from lesionscore.inputs.called_probabilities import Call, probabilities_of

Record = dict[str, Any]
LAYOUT_FIX = "follow the layout in docs/importing.md"
PAIRS_FILE = "duplicate_pairs.jsonl"
TABLE_STEMS = ("lesions", "cases", "bone", "duplicate_pairs")
MALIGNANT, BENIGN = (
    (*YES, "malignant", "恶性", "positive", "阳性"),
    (*NO, "benign", "良性", "negative", "阴性"),
)


def _get(value: Any, *path: str) -> Any:
    for key in path:
        if value is not None and not isinstance(value, dict):
            raise Unusable(f"what should hold {key} is not an object", LAYOUT_FIX)
        value = next(
            (inner for name, inner in (value or {}).items() if name.lower() == key.lower()), None
        )
    return value


def _items(value: Any, *path: str, fix: str = "write [] where nothing was found") -> list[Any]:
    found = _get(value, *path)
    if not isinstance(found, list):
        raise Unusable(f"{'.'.join(path)} is missing or is not a list", fix)
    return found


def _spread(names: tuple[str, ...], values: Any, key: str) -> Record:
    if not isinstance(values, list) or len(values) != len(names):
        raise Unusable(f"{key} is not {len(names)} numbers", f"write [{', '.join(names)}]")
    return dict(zip(names, values, strict=True))


def _classes(value: Any, call: str = "predicted", shares: str = "probabilities") -> Any:
    """The probabilities if given, else the plain call. Lobes may nest their segments."""
    if not isinstance(value, dict):
        return value
    given = _get(value, shares)
    if not isinstance(given, dict) or not given:
        called = _get(value, call)
        return "/".join(map(str, called.values())) if isinstance(called, dict) else called
    nested = {
        outer: inner if isinstance(inner, dict) else {"": inner} for outer, inner in given.items()
    }
    return {
        f"{outer}/{inner}".strip("/"): share
        for outer, parts in nested.items()
        for inner, share in parts.items()
    }


def _positive(value: Any, call: str, confidence: str) -> Any:
    """A probability or, where it takes the whole submission to tell, a `Call`."""
    stated = _get(value, call) if isinstance(value, dict) else value
    said = str(stated).lower()
    is_call = said in (*MALIGNANT, *BENIGN)
    if not isinstance(value, dict) or _get(value, confidence) is None:
        if is_call:
            return int(said in MALIGNANT)
        return None if isinstance(value, dict) else value
    share = as_number(_get(value, confidence))
    if stated is not None and not is_call:
        cause = f"{call} is {said!r}, so its {confidence} could mean either class"
        raise Unusable(cause, "write 1 or 0")
    return Call(said in MALIGNANT, share) if is_call and 0 <= share <= 1 else share


def _lung(document: Any, _: str) -> Iterator[Record]:
    for lesion in _items(document, "Prediction", "Lesions"):
        points = _items(lesion, "KeyPoints", fix=LAYOUT_FIX)
        centres = [point for point in points if str(_get(point, "type")).lower() == "nodulecenter"]
        if len(centres) != 1:
            raise Unusable(f"a lesion has {len(centres)} NoduleCenter points", "give it one")
        score, stage = (
            _get(lesion, "MalignancyScore"),
            _classes(_get(lesion, "T_Staging"), "value", "confidence"),
        )
        if score is not None and not 0 <= as_number(score) <= 100:
            raise Unusable(f"MalignancyScore is {score}", "give it from 0 to 100")
        yield {
            "lesion_id": _get(lesion, "LesionID"),
            "confidence": _get(centres[0], "confidence"),
            **_spread(("x", "y", "z"), _get(centres[0], "coord"), "coord"),
            "malignant": None if score is None else as_number(score) / 100,
            "density": _classes(_get(lesion, "NoduleDensity")),
            "location": _classes(_get(lesion, "NoduleLocation")),
            "size_class": _classes(_get(lesion, "NoduleSize")),
            "pathology": _classes(_get(lesion, "PathologyType")),
            "signs": _get(lesion, "AssociatedSigns"),
            "t_stage": {grade.lstrip("Tt"): share for grade, share in stage.items()}
            if isinstance(stage, dict)
            else stage and str(stage).lstrip("Tt"),
        }


def _thyroid(document: Any, folder: str) -> Iterator[Record]:
    nodules = _items(document, "Prediction", "Nodules")
    if any(_get(nodule, "MaskFile") is None for nodule in nodules):
        raise Unusable("a nodule has no MaskFile", "name its mask")
    used = sorted(str(_get(nodule, "MaskFile")) for nodule in nodules)
    if used != sorted(map(str, _items(document, "Prediction", "MaskFiles"))) or len(
        set(used)
    ) < len(used):
        raise Unusable(
            "MaskFiles and the nodules do not pair one to one", "list each nodule's file once"
        )
    for nodule in nodules:
        file, shares = str(_get(nodule, "MaskFile")), _get(nodule, "LocationProbs")
        yield {
            "lesion_id": _get(nodule, "NoduleID"),
            "confidence": _get(nodule, "Detection", "confidence"),
            "mask": posixpath.join(folder, inner_path(file) or "/"),
            "malignant": _positive(_get(nodule, "Malignancy"), "predicted", "confidence"),
            "ti_rads": _classes(_get(nodule, "TI_RADS_Class")),
            "extension": _classes(_get(nodule, "ExtrathyroidalExtension")),
            "location": _spread(tuple("1234567"), shares, "LocationProbs")
            if isinstance(shares, list)
            else shares or _classes(_get(nodule, "Location")),
            "t_significant": _positive(_get(nodule, "T_ClinSig"), "T", "T_conf"),
        }


def _chest_xray(document: Any, _: str) -> Iterator[Record]:
    for box in _items(document, "Prediction", "Detections"):
        corners = _get(box, "BBox_mm")
        if isinstance(corners, dict):
            corners = [_get(corners, key) for key in ("x1", "y1", "x2", "y2")]
        yield {
            "lesion_id": _get(box, "LesionID"),
            "confidence": _get(box, "Confidence"),
            **_spread(BOX, corners, "BBox_mm"),
            "finding": _get(box, "Finding"),
            "max_diameter_mm": _get(box, "AdditionalAttributes", "MaxDiameter_mm"),
            "effusion_grade": _classes(_get(box, "AdditionalAttributes", "EffusionGrade")),
        }


LAYOUTS: dict[str, tuple[str, Callable[[Any, str], Iterator[Record]]]] = {
    "lung": ("Lesions", _lung),
    "thyroid": ("Nodules", _thyroid),
    "chest_xray": ("Detections", _chest_xray),
}


def case_files(files: Mapping[str, Path]) -> list[str]:
    """The per-case JSON files, if the folder has them and no lesions table."""
    if any(name.lower().startswith("lesions.") for name in files):
        return []
    named = [name for name in files if posixpath.basename(name).lower() == "prediction.json"]
    return named or [
        name
        for name in files
        if name.lower().endswith(".json") and name[:-5].lower() not in TABLE_STEMS
    ]


def track_of_layout(files: Mapping[str, Path]) -> str | None:
    """The track that the competition's case files belong to, or None if no file shows it."""
    for name in case_files(files):
        try:
            document = read_json(files[name], as_typed=True)
            found = [
                track
                for track, (key, _) in LAYOUTS.items()
                if _get(document, "Prediction", key) is not None
            ]
        except (Rejected, Unusable):
            continue
        if found:
            return found[0]
    return None


@dataclass
class Delivery:
    """The rows read from the competition's case files, and the problems that make cases invalid."""

    lesions: list[Record] = field(default_factory=list)
    cases: list[Record] = field(default_factory=list)
    file_of: dict[str, str] = field(default_factory=dict)
    voiding: list[Problem] = field(default_factory=list)


def read_layout(track: str, files: Mapping[str, Path]) -> Delivery:
    """One unreadable file voids the case that its path names, and no other."""
    delivery = Delivery()
    for name in case_files(files):
        folder, base = posixpath.split(name)
        case = (
            posixpath.basename(folder)
            if base.lower() == "prediction.json"
            else base[: -len(".json")]
        )
        try:
            with blaming(name):
                document = read_json(files[name], as_typed=True)
                case = str(
                    _get(document, "StudyUID") or _get(document, "AccessionNumber") or case
                ).strip()
                forgeries = {
                    "not_human": _get(document, "IsNotHumanBodyProb"),
                    "stitched": _get(document, "IsStitchedProb"),
                }
                lesions = [{"case_id": case, **row} for row in LAYOUTS[track][1](document, folder)]
                ids = [str(row["lesion_id"]) for row in lesions]
                if any(row["lesion_id"] is None for row in lesions):
                    raise Unusable("a lesion has no LesionID or NoduleID", "give each its own")
                if len(set(ids)) < len(ids):
                    raise Unusable("two of its lesions have one id", "give each its own")
        except Rejected as rejected:
            delivery.voiding += [
                Problem("schema", name, problem.cause, problem.fix, case=case)
                for problem in rejected.problems
            ]
            continue
        if delivery.file_of.setdefault(case, name) != name:
            raise refusal(name, f"{delivery.file_of[case]} is the same case", "keep one")
        delivery.lesions += lesions
        delivery.cases.append({"case_id": case, **forgeries})
    for column in ("malignant", "t_significant"):
        called = [row for row in delivery.lesions if isinstance(row.get(column), Call)]
        probabilities = probabilities_of([row[column] for row in called])
        for row, probability in zip(called, probabilities, strict=True):
            row[column] = probability
    return delivery


def read_pairs(path: Path) -> Table:
    """The competition's duplicate pairs, as a table. The file has one JSON object on each line."""
    lines = enumerate(read_text(path, MAX_JSON_BYTES).split("\n"), 1)
    with blaming(path.name):
        records = [
            {
                "case_id": _get(pair, "StudyUID") or _get(pair, "AccessionNumber"),
                "duplicate_of": _get(pair, "StudyUID_dup") or _get(pair, "AccessionNumber_dup"),
                "probability": _get(pair, "PairProb"),
            }
            for pair in (
                parse_json(line, f"{path.name}, line {number}", as_typed=True)
                for number, line in lines
                if line.strip()
            )
        ]
    return table_of_records(path.name, records)
