"""`template`: a package and a submission to fill in, and JSON Schemas for submissions."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path

import msgspec

from lesionscore.errors import WrongUsage
from lesionscore.formats.documents import write_json, yaml_text
from lesionscore.formats.files import write_atomically
from lesionscore.geometry.boxes import BOX, POINT
from lesionscore.inputs.drafts.writing import Heading
from lesionscore.inputs.manifests import SubmissionManifest
from lesionscore.inputs.options import Naming
from lesionscore.matching.columns import file_columns
from lesionscore.matching.overlaps import box_columns
from lesionscore.messages import Message
from lesionscore.rules.model import Attribute
from lesionscore.rules.wording import vocabulary_lines
from lesionscore.tracks.base import Track
from lesionscore.tracks.lesions import LesionTrack, as_lesion_track

DIALECT = "https://json-schema.org/draft/2020-12/schema"
NUMBER = {"type": "number"}
PROBABILITY = {"type": "number", "minimum": 0, "maximum": 1}
Row = dict[str, object]
JsonSchema = dict[str, object]


def _example_geometry(track: LesionTrack, *, predicted: bool) -> Row:
    kinds = track.reference_geometry
    if track.rules.matching and track.rules.matching.geometry == "polygon":
        return {"polygon": "[[40, 52], [61, 50], [55, 70]]"}
    if "point" in kinds:
        point: Row = dict(zip(POINT[: track.dimensions], (-61.5, 12.0, -140.25), strict=False))
        size = {"diameter_px" if track.units == "px" else "diameter_mm": 8}
        return point if predicted else point | size
    if "box" in kinds:
        corners = (40, 52.5, 61, 70) if track.dimensions == 2 else (40, 52.5, -120, 61, 70, -105)
        return dict(zip(box_columns(track.dimensions), corners, strict=True))
    return {"label": 1}


def example_findings(track: Track, *, predicted: bool) -> Row:
    """A positive case of the first class, or a right answer for it."""
    row: Row = {}
    for name, finding in track.rules.findings.items():
        first = next(iter(finding.classes), None)
        if first is None:
            row[name] = 12.5 if finding.kind == "measurement" else 0.9 if predicted else 1
        elif predicted:
            row |= {f"{name}.{label}": float(label == first) for label in finding.classes}
        else:
            row[name] = first
    return row


def example_tables(track: Track, *, predicted: bool) -> dict[str, Row]:
    """The least that scores: each table with one row."""
    role_columns: Row = {"confidence": 0.9} if predicted else {"status": "reviewed"}
    if not isinstance(track, LesionTrack):
        findings = example_findings(track, predicted=predicted)
        return {"cases": {"case_id": "001", **({} if predicted else role_columns), **findings}}
    lesion = {
        "case_id": "001",
        "lesion_id": "1",
        **role_columns,
        **_example_geometry(track, predicted=predicted),
    }
    lesion |= {
        name: next(iter(field.classes), "lesion")
        for name, field in track.rules.attributes.items()
        if field.kind == "name"
    }
    return {"cases": {"case_id": "001"}, "lesions": lesion}


def csv_text(header: list[str], *rows: Row) -> str:
    """A header and rows as CSV text.

    >>> csv_text(["case_id", "x"], {"case_id": "001", "x": 4}).splitlines()
    ['case_id,x', '001,4']
    """
    text = io.StringIO()
    writer = csv.DictWriter(text, header, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _heading(track: Track, *, predicted: bool) -> Heading:
    naming = Naming(model="my-model", team="my-team") if predicted else Naming(guideline="1.0")
    return Heading.of(track, naming, track.units)


def example_lines(track: Track, *, predicted: bool) -> list[str]:
    """A minimal package or submission, as Markdown."""
    name, file, fields = _heading(track, predicted=predicted)
    tables = example_tables(track, predicted=predicted)
    parts = {
        file: yaml_text(fields),
        **{f"{stem}.csv": csv_text(list(row), row) for stem, row in tables.items()},
    }
    if track.takes_label_maps and "label" in tables.get("lesions", {"label": 1}):
        parts["masks/001.nii.gz"] = "(a label map)\n"
    if track.rules.findings:
        names = track.regions.structures or ()
        parts |= {f"structures/{name}/001.nii.gz": "(a mask of 0 and 1)\n" for name in names}
    body = [
        line
        for part, text in parts.items()
        for line in (f"{name}/{part}", *(f"    {line}" for line in text.splitlines()))
    ]
    return ["```text", *body, "```"]


def write_templates(track: Track, out: Path) -> list[Path]:
    """Write a package and a submission to fill in, and the schemas. Returns the two folders."""
    manifests = {predicted: _heading(track, predicted=predicted) for predicted in (False, True)}
    for name, _, _ in manifests.values():
        if (out / name).exists():
            raise WrongUsage(
                Message("{path} already exists. Choose another --out.", path=out / name)
            )
    for predicted, (name, file, fields) in manifests.items():
        write_atomically(out / name / file, yaml_text(fields))
        headers = {
            stem: list(row) for stem, row in example_tables(track, predicted=predicted).items()
        }
        if isinstance(track, LesionTrack):
            columns = list(headers["lesions"])
            if not predicted:
                columns.append("primary")
            for attribute_name, attribute in track.rules.delivered.items():
                if predicted and _takes_shares(attribute):
                    columns += file_columns(attribute_name, attribute, predicted=True)
                else:
                    columns.append(attribute_name)
            headers["lesions"] = list(dict.fromkeys(columns))
            for subtask in track.subtasks:
                headers[subtask] = [*headers["lesions"][:3], "frame", *BOX]
        for stem, header in headers.items():
            write_atomically(out / name / f"{stem}.csv", csv_text(header))
        if track.takes_label_maps and "label" in headers.get("lesions", ["label"]):
            (out / name / "masks").mkdir(parents=True)
        for structure in track.regions.structures or ():
            (out / name / "structures" / structure).mkdir(parents=True)
        write_atomically(out / name / "README.md", _guide(track, predicted=predicted))
    write_json(
        out / "submission.schema.json",
        {"$schema": DIALECT, **msgspec.json.schema(SubmissionManifest)},
    )
    if isinstance(track, LesionTrack):
        write_json(out / f"{track.name}.lesions.schema.json", lesions_schema(track))
    return [out / name for name, _, _ in manifests.values()]


def _takes_shares(attribute: Attribute) -> bool:
    return attribute.kind in ("class", "grade", "multilabel") and attribute.metrics != ["kappa"]


def _on_dimensions(track: Track) -> list[str]:
    matching = track.rules.matching
    is_open = matching and matching.geometry in ("box", "point") and not matching.dimensions
    return [Message("For 2-D images, leave the z columns empty.")] if is_open else []


def _guide(track: Track, *, predicted: bool) -> str:
    if predicted:
        steps = Message(
            "List every case that you processed in cases.csv, even if you found nothing. A binary "
            "attribute is a\nprobability, and a class has one column for each probability. Then "
            "run `lesionscore check .`."
        )
    else:
        steps = Message(
            "List every case in cases.csv, lesion-free ones too. A binary attribute is true or "
            "false; join several\nlabels with `;`. An attribute left empty is not tested. Then "
            "run `lesionscore seal .`."
        )
    lines = [
        Message(
            "# {value} for the {track} track",
            value="Submission" if predicted else "Package",
            track=track.name,
        ),
        "",
        steps,
        Message("Coordinates are in pixels.")
        if track.units == "px"
        else Message("Coordinates are mm in LPS."),
        *_on_dimensions(track),
        "",
    ]
    return (
        "\n".join(
            [*lines, *example_lines(track, predicted=predicted), *vocabulary_lines(track.rules)]
        )
        + "\n"
    )


def _attribute_schema(attribute: Attribute) -> JsonSchema:
    spellings = [text for pair in attribute.classes.items() for text in pair if text]
    names = {"enum": [*spellings, *(int(text) for text in spellings if text.isdigit())]}
    shares = {
        "type": "object",
        "propertyNames": {"enum": spellings},
        "additionalProperties": PROBABILITY,
    }
    forms: dict[str, list[Mapping[str, object]]] = {
        "binary": [PROBABILITY],
        "measurement": [{"type": "number", "minimum": 0}],
        "keypoint": [{"type": "array", "items": NUMBER, "minItems": 3, "maxItems": 3}],
        "multilabel": [shares, {"type": "array", "items": names}],
        "name": [names if spellings else {"type": "string"}],
    }
    return {"anyOf": [*forms.get(attribute.kind, [shares, names]), {"type": "null"}]}


def lesions_schema(track: Track) -> JsonSchema:
    """The JSON Schema of a submission's `lesions.json`."""
    track = as_lesion_track(track)
    point = {"type": "array", "items": NUMBER, "minItems": 2, "maxItems": 2}
    ranks = (2, 3) if _on_dimensions(track) else (track.dimensions,)
    ways: dict[str, list[Mapping[str, object]]] = {
        "point": [dict.fromkeys(POINT[:rank], NUMBER) for rank in ranks],
        "box": [dict.fromkeys(box_columns(rank), NUMBER) for rank in ranks],
        "polygon": [{"polygon": {"type": "array", "items": point, "minItems": 3}}],
        "mask": [{"label": {"type": "integer", "minimum": 1}}, {"mask": {"type": "string"}}],
    }
    ids = {name: {"type": ["string", "integer"]} for name in ("case_id", "lesion_id")}
    attributes = {
        name: _attribute_schema(attribute) for name, attribute in track.rules.delivered.items()
    }
    geometries = [
        {"properties": way, "required": list(way)}
        for kind in track.predicted_geometry
        for way in ways[kind]
    ]
    lesion = {
        "type": "object",
        "properties": {**ids, "confidence": PROBABILITY, **attributes},
        "required": [*ids, "confidence", *filter(None, [track.class_attribute])],
    }
    title = f"lesions.json of a {track.name} submission, rules {track.rules.version}"
    return {
        "$schema": DIALECT,
        "title": title,
        "type": "array",
        "items": lesion | ({"anyOf": geometries} if geometries else {}),
    }
