"""The competition's own prediction files, as the tables of a submission."""

import json
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lesionscore.errors import Problem, Rejected, Unusable, blaming, refusal
from lesionscore.formats.archives import inner_path
from lesionscore.formats.documents import MAX_JSON_BYTES, parse_json, read_json
from lesionscore.formats.files import read_text
from lesionscore.formats.tables import Table, table_of_records
from lesionscore.inputs.layouts.departures import content_faults, number_faults, place_faults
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
from lesionscore.rules.model import Rules
from lesionscore.rules.task import Fault

Record = dict[str, Any]
CASE_FILE = "prediction.json"
PAIRS_FILE = "duplicate_pairs.jsonl"
TABLE_STEMS = ("lesions", "cases", "bone", "duplicate_pairs")
NO_PLAIN_JSON = (
    Message("it is not plain JSON"),
    Message("save it as UTF-8, without a byte order mark"),
)
PAIR_IDS = ("StudyUID", "AccessionNumber")
PAIR: dict[str, Sources] = {
    "case_id": [*PAIR_IDS],
    "duplicate_of": [f"{key}_dup" for key in PAIR_IDS],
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
                if layout and layout.telling_path and at(document, layout.telling_path) is not None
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
    structures: dict[str, dict[str, str]] = field(default_factory=dict)  # by name, then by case
    departures: list[Problem] = field(default_factory=list)  # from a strict layout


def _record(holder: Any, part: Mapping[str, Sources]) -> Record:
    record: Record = {}
    for columns, written in part.items():
        record |= read_values(holder, columns, written)
    return record


def _findings(layout: Layout, document: Any, folder: str) -> list[Record]:
    if not layout.findings:
        return []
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


def read_layout(layout: Layout, files: Mapping[str, Path], rules: Rules | None = None) -> Delivery:
    """One unreadable file voids the case that its path names, and no other.

    With its track's `rules`, a strict layout is held to: a key in a wrong case is absent, and each
    departure is listed.
    """
    delivery = Delivery()
    coverage = Coverage(layout)
    fields = set[Keys]()
    for name in case_files(files):
        case = case_by_path(name)
        miswritten: dict[str, str] = {}
        folder = posixpath.dirname(name)
        try:
            with blaming(name):
                document = read_json(files[name], as_typed=True)
                if rules and layout.strict:
                    document = coverage.with_exact_keys(document, miswritten)
                with suppress(RecursionError):
                    fields.update(fields_of(document))
                answers = _record(document, layout.case)
                case = answers["case_id"] = str(answers["case_id"] or case).strip()
                lesions = _findings(layout, document, folder)
                masks = _record(document, layout.structures)
        except Rejected as rejected:
            delivery.voiding += [
                Problem("schema", name, problem.cause, problem.fix, case=case)
                for problem in rejected.problems
            ]
            continue
        finally:
            delivery.departures += _problems(name, case, _of_miswritten(miswritten))
        if delivery.file_of.setdefault(case, name) != name:
            raise refusal(
                name,
                Message("{file} is the same case", file=delivery.file_of[case]),
                Message("keep one"),
            )
        delivery.lesions += [{"case_id": case, **row} for row in lesions]
        delivery.cases.append(answers)
        for structure, path in masks.items():
            mask = posixpath.join(folder, inner_path(str(path)) or "/")
            if mask in files:
                delivery.structures.setdefault(structure, {})[case] = mask
            elif path is not None:
                cause = Message("there is no file {path}", path=path)
                delivery.departures += _problems(name, case, [(cause, Message("check the path"))])
        if rules and layout.strict:
            faults = _faults(layout, rules, coverage, files[name])
            delivery.departures += _problems(
                name, case, [*place_faults(layout, name, case), *faults]
            )
    delivery.given = {name for keys in fields for name in coverage.read_from(keys)}
    delivery.unknown_fields = sorted(".".join(keys) for keys in fields if not coverage.knows(keys))
    return delivery


def _problems(file: str, case: str, faults: Iterable[Fault]) -> list[Problem]:
    return [Problem("schema", file, *fault, case=case) for fault in dict.fromkeys(faults)]


def _of_miswritten(miswritten: Mapping[str, str]) -> Iterator[Fault]:
    for key, meant in miswritten.items():
        cause = Message("the key {key} is in the wrong case, so it is absent", key=key)
        yield cause, Message("write `{close}`", close=meant)


def _faults(layout: Layout, rules: Rules, coverage: Coverage, path: Path) -> Iterator[Fault]:
    """The file is read again, since what is scored keeps each number as it was typed."""
    try:
        document = coverage.with_exact_keys(json.loads(path.read_bytes().decode()), {})
        yield from content_faults(layout, rules, document)
    except ValueError:
        yield NO_PLAIN_JSON
    except Unusable as error:
        yield error.cause, error.fix


def pair_departures(path: Path, most_pairs: int) -> list[Problem]:
    """TOT-6, and the types of the values. `read_pairs` has read the file."""
    problems = []
    partners: dict[str, set[str]] = {}
    lines = enumerate(path.read_bytes().decode(errors="replace").split("\n"), 1)
    for row, line in (each for each in lines if each[1].strip()):
        try:
            pair = dict(json.loads(line))
        except (ValueError, TypeError):
            problems.append(Problem("schema", path.name, *NO_PLAIN_JSON, row))
            continue
        faults = list(number_faults("PairProb", pair.get("PairProb")))
        ends = [[pair.get(key), pair.get(f"{key}_dup")] for key in PAIR_IDS]
        if ids := next((each for each in ends if all(isinstance(end, str) for end in each)), None):
            for one, other in (ids, ids[::-1]):
                partners.setdefault(str(one), set()).add(str(other))
        else:
            fix = Message("write both ids as text, under {keys}", keys="StudyUID, StudyUID_dup")
            faults.append((Message("it does not name two cases"), fix))
        problems += [Problem("schema", path.name, *fault, row) for fault in faults]
    if not (partners or problems):
        fix = Message("list at least one pair, if only with the probability 0")
        problems.append(Problem("schema", path.name, Message("it has no row"), fix))
    fix = Message("keep the {count} most probable", count=most_pairs)
    return problems + [
        Problem(
            "schema",
            path.name,
            Message("the case is in {count} pairs", count=len(others)),
            fix,
            case=case,
        )
        for case, others in partners.items()
        if len(others) > most_pairs
    ]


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
