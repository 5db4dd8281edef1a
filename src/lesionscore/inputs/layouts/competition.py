"""The competition's own prediction files, as the tables of a submission."""

import posixpath
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lesionscore.errors import Problem, Rejected, Unusable, blaming, refusal
from lesionscore.formats.archives import inner_path
from lesionscore.formats.documents import MAX_JSON_BYTES, parse_json, read_json
from lesionscore.formats.files import read_text
from lesionscore.formats.tables import Table, table_of_records
from lesionscore.inputs.layouts.layout_coverage import Coverage, Keys, fields_of
from lesionscore.inputs.layouts.layout_file import (
    Layout,
    Sources,
    layout_files,
    layout_for,
    sources_of,
)
from lesionscore.inputs.layouts.layout_values import at, list_at, read_values
from lesionscore.messages import Message

Record = dict[str, Any]
CASE_FILE = "prediction.json"
PAIRS_FILE = "duplicate_pairs.jsonl"
TABLE_STEMS = ("lesions", "cases", "bone", "duplicate_pairs")
PAIR: dict[str, Sources] = {
    "case_id": ["StudyUID", "AccessionNumber"],
    "duplicate_of": ["StudyUID_dup", "AccessionNumber_dup"],
    "probability": "PairProb",
}


def case_files(files: Mapping[str, Path]) -> list[str]:
    """The per-case JSON files, if the folder has them and no lesions table."""
    if any(name.lower().startswith("lesions.") for name in files):
        return []
    named = [name for name in files if posixpath.basename(name).lower() == CASE_FILE]
    return named or [
        name
        for name in files
        if name.lower().endswith(".json") and name[:-5].lower() not in TABLE_STEMS
    ]


def case_by_path(name: str) -> str:
    """The case that a file's place names, for when its content does not."""
    folder, base = posixpath.split(name)
    return posixpath.basename(folder) if base.lower() == CASE_FILE else base[: -len(".json")]


def track_of_layout(files: Mapping[str, Path], rules_folder: Path | None) -> str | None:
    """The track that the case files belong to, or None if no file shows it, or several fit."""
    layouts = {track: layout_for(track, {}, rules_folder) for track in layout_files(rules_folder)}
    for name in case_files(files):
        with suppress(Rejected, Unusable):
            document = read_json(files[name], as_typed=True)
            found = [
                track
                for track, layout in layouts.items()
                if layout and at(document, layout.findings) is not None
            ]
            if found:
                return found[0] if len(found) == 1 else None
    return None


@dataclass
class Delivery:
    """The rows read from the competition's case files, and the problems that make cases invalid."""

    lesions: list[Record] = field(default_factory=list)
    cases: list[Record] = field(default_factory=list)
    file_of: dict[str, str] = field(default_factory=dict)
    voiding: list[Problem] = field(default_factory=list)
    given: set[str] = field(default_factory=set)  # the values that any file has, by our names
    unknown_fields: list[str] = field(default_factory=list)


def _record(holder: Any, part: Mapping[str, Sources]) -> Record:
    record: Record = {}
    for columns, written in part.items():
        record |= read_values(holder, columns, written)
    return record


def _findings(layout: Layout, document: Any, folder: str) -> list[Record]:
    rows = [_record(finding, layout.finding) for finding in list_at(document, layout.findings)]
    ids = [str(row["lesion_id"]) for row in rows]
    if any(row["lesion_id"] is None for row in rows):
        key = sources_of(layout.finding["lesion_id"])[0].path
        raise Unusable(Message("a lesion has no {key}", key=key), Message("give each its own"))
    if len(set(ids)) < len(ids):
        raise Unusable(Message("two of its lesions have one id"), Message("give each its own"))
    if "mask" not in layout.finding:
        return rows
    source = sources_of(layout.finding["mask"])[0]
    if any(row["mask"] is None for row in rows):
        raise Unusable(
            Message("a nodule has no {path}", path=source.path), Message("name its mask")
        )
    used = sorted(str(row["mask"]) for row in rows)
    if source.listed_in:
        listed = sorted(map(str, list_at(document, source.listed_in)))
        if used != listed or len(set(used)) < len(used):
            cause = Message(
                "{name} and the nodules do not pair one to one",
                name=source.listed_in.rpartition(".")[2],
            )
            raise Unusable(cause, Message("list each nodule's file once"))
    return [
        row | {"mask": posixpath.join(folder, inner_path(str(row["mask"])) or "/")} for row in rows
    ]


def read_layout(layout: Layout, files: Mapping[str, Path]) -> Delivery:
    """One unreadable file voids the case that its path names, and no other."""
    delivery = Delivery()
    fields = set[Keys]()
    for name in case_files(files):
        case = case_by_path(name)
        try:
            with blaming(name):
                document = read_json(files[name], as_typed=True)
                with suppress(RecursionError):
                    fields.update(fields_of(document))
                answers = _record(document, layout.case)
                case = answers["case_id"] = str(answers["case_id"] or case).strip()
                lesions = _findings(layout, document, posixpath.dirname(name))
        except Rejected as rejected:
            delivery.voiding += [
                Problem("schema", name, problem.cause, problem.fix, case=case)
                for problem in rejected.problems
            ]
            continue
        if delivery.file_of.setdefault(case, name) != name:
            raise refusal(
                name,
                Message("{file} is the same case", file=delivery.file_of[case]),
                Message("keep one"),
            )
        delivery.lesions += [{"case_id": case, **row} for row in lesions]
        delivery.cases.append(answers)
    coverage = Coverage(layout)
    delivery.given = {name for keys in fields for name in coverage.read_from(keys)}
    delivery.unknown_fields = sorted(".".join(keys) for keys in fields if not coverage.knows(keys))
    return delivery


def read_pairs(path: Path) -> Table:
    """The competition's duplicate pairs, as a table. The file has one JSON object on each line."""
    lines = enumerate(read_text(path, MAX_JSON_BYTES).split("\n"), 1)
    with blaming(path.name):
        records = [
            _record(
                parse_json(
                    line,
                    Message("{path}, line {number}", path=path.name, number=number),
                    as_typed=True,
                ),
                PAIR,
            )
            for number, line in lines
            if line.strip()
        ]
    return table_of_records(path.name, records)
