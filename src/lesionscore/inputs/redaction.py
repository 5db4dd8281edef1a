"""Taking cases out of a copy of a package or a submission, whatever forms its files have."""

import json
import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from lesionscore.errors import Rejected, Unusable
from lesionscore.formats.archives import inner_path
from lesionscore.formats.documents import read_json
from lesionscore.formats.files import listing
from lesionscore.formats.mask_names import suffix_of
from lesionscore.formats.table_files import read_table, rewrite_table
from lesionscore.formats.tables import ROW, SUFFIXES, Table
from lesionscore.inputs.gates.format_files import READERS
from lesionscore.inputs.gates.sealing import CHECKLIST, SUMS, write_sums
from lesionscore.inputs.layouts import competition
from lesionscore.inputs.layouts.layout_file import OWN_FILE, Layout, layout_for
from lesionscore.inputs.layouts.layout_values import read_values
from lesionscore.inputs.manifests import PACKAGE_FILE, SUBMISSION_FILE, read_fields

FRONT_FILES = (PACKAGE_FILE, SUBMISSION_FILE, CHECKLIST, SUMS, OWN_FILE)


def mentions(data: bytes, case: str) -> bool:
    """Whether some bytes hold an id as a word of its own.

    >>> mentions(b"a,case-12,b", "case-12"), mentions(b"case-123", "case-12")
    (True, False)
    """
    spellings = {case.encode(name) for name in ("utf-8", "gb18030", "utf-16-le")}
    spellings.add(json.dumps(case)[1:-1].encode())
    words = b"|".join(map(re.escape, spellings))
    return re.search(rb"(?<![0-9A-Za-z])(?:%b)(?![0-9A-Za-z])" % words, data) is not None


def _table_stem(name: str) -> str | None:
    """The stem of a table of the format, which lies at the top or in a reader's folder."""
    *folders, base = name.lower().split("/")
    stem, suffix = posixpath.splitext(base)
    is_in_place = not folders or (len(folders) == 2 and folders[0] == READERS)
    return stem if is_in_place and stem in competition.TABLE_STEMS and suffix in SUFFIXES else None


@dataclass
class _MasksOfRows:
    """The mask files that rows name. One file may serve a removed row and a kept one."""

    removed: set[str] = field(default_factory=set)
    kept: set[str] = field(default_factory=set)


class Redaction:
    """One folder. `apply` changes it in place."""

    def __init__(self, folder: Path, track: str, rules_folder: Path | None = None) -> None:
        self._folder = folder
        self._files = listing(folder)
        self._is_package = PACKAGE_FILE in self._files
        manifest = self._files.get(PACKAGE_FILE) or self._files.get(SUBMISSION_FILE)
        encoding = None
        with suppress(Rejected):
            encoding = read_fields(manifest).get("encoding") if manifest else None
        self._encoding = str(encoding) if encoding else None
        self._layout: Layout | None = layout_for(track, self._files, rules_folder)
        self._tables: dict[str, Table] = {}
        for name in filter(_table_stem, self._files):
            with suppress(Rejected):
                self._tables[name] = read_table(self._files[name], ["case_id"], self._encoding)
        self._case_files = dict(self._cases_by_file())

    def _cases_by_file(self) -> Iterator[tuple[str, str]]:
        if self._layout is None or self._is_package:
            return
        for name in competition.case_files(self._files):
            stated = None
            with suppress(Rejected, Unusable):
                document = read_json(self._files[name], as_typed=True)
                stated = read_values(document, "case_id", self._layout.case["case_id"])["case_id"]
            yield name, str(stated or competition.case_by_path(name)).strip()

    def copies_of(self, case: str) -> set[str]:
        """The cases that a package calls duplicates of this one. They are the same image."""
        copies: set[str] = set()
        for table in self._cases_tables():
            if self._is_package and "duplicate_of" in table.frame.columns:
                copies.update(table.frame.filter(duplicate_of=case)["case_id"])
        return copies

    def case_ids(self) -> set[str]:
        """Every name in the folder that could be a case's id."""
        tables = [table.frame for table in self._tables.values()]
        if path := self._files.get(competition.PAIRS_FILE):
            with suppress(Rejected):
                tables.append(competition.read_pairs(path).frame)
        ids = set(self._case_files.values())
        for rows in tables:
            for column in {"case_id", "duplicate_of"} & set(rows.columns):
                ids.update(rows[column].drop_nulls().unique())
        for name in self._files:
            if suffix := suffix_of(name):
                ids.update(part.strip() for part in name[: -len(suffix)].split("/")[-2:])
        return ids

    def place_of(self, case: str) -> tuple[str, int]:
        """The first table that has a case, and its row there. Without one, the masks."""
        for name, table in sorted(self._tables.items(), key=lambda item: item[0].count("/")):
            if "case_id" in table.frame.columns and len(rows := table.frame.filter(case_id=case)):
                return name, rows[ROW][0]
        return "masks", 0

    def apply(self, cases: Collection[str]) -> bool:
        """Remove the cases. Returns whether there was anything of them to remove."""
        masks = _MasksOfRows()
        had_rows = [self._remove_rows(name, cases, masks) for name in self._tables]
        had_pairs = self._remove_pairs(cases)
        files_of_cases = (masks.removed - masks.kept) | set(self._files_of(cases, masks.kept))
        files_of_cases &= self._files.keys()
        other_files = [name for name in self._files if not self._is_of_the_format(name)]
        is_mentioned = any(
            mentions(name.encode() + b"\n" + self._files[name].read_bytes(), case)
            for name in other_files
            for case in cases
        )
        if not (any(had_rows) or had_pairs or files_of_cases or is_mentioned):
            return False
        # No one can tell what a file of another kind holds, so all of them go.
        for name in files_of_cases.union(other_files):
            self._files[name].unlink()
        if SUMS in self._files:
            write_sums(self._folder)
        return True

    def is_empty(self, cases: Collection[str]) -> bool:
        """Whether a package has no other case."""
        listed = (set(table.frame["case_id"]) for table in self._cases_tables())
        return self._is_package and all(ids <= set(cases) for ids in listed)

    def _cases_tables(self) -> list[Table]:
        return [table for name, table in self._tables.items() if name.lower().startswith("cases.")]

    def _is_of_the_format(self, name: str) -> bool:
        is_read = name in self._tables or name in self._case_files or bool(suffix_of(name))
        return is_read or name in (*FRONT_FILES, competition.PAIRS_FILE)

    def _files_of(self, cases: Collection[str], kept_masks: set[str]) -> Iterator[str]:
        """The cases' JSON files, and their masks, but for those that another case's row names."""
        case_files = [name for name, case in self._case_files.items() if case in cases]
        yield from case_files

        other_case_files = self._case_files.keys() - case_files
        folders = set(map(posixpath.dirname, case_files)) - set(
            map(posixpath.dirname, other_case_files)
        )
        for name in self._files.keys() - kept_masks:
            if suffix := suffix_of(name):
                folder, stem = posixpath.split(name[: -len(suffix)])
                is_named_as_case = stem.strip() in cases or posixpath.basename(folder) in cases
                is_beside_case_file = any(name.startswith(f"{each}/") for each in folders)
                if is_named_as_case or is_beside_case_file:
                    yield name

        if self._layout:
            with suppress(Rejected):
                paths = {name: self._files[name] for name in case_files}
                delivery = competition.read_layout(self._layout, paths)
                yield from (row["mask"] for row in delivery.lesions if row.get("mask"))
                yield from (name for each in delivery.structures.values() for name in each.values())

    def _remove_rows(self, name: str, cases: Collection[str], masks: _MasksOfRows) -> bool:
        """Returns whether the table has changed. It notes its rows' masks in `masks`."""
        table = self._tables[name]
        rows = table.frame
        if "case_id" not in rows.columns:
            return False
        is_copy = pl.lit(False)
        if "duplicate_of" in rows.columns:
            is_copy = pl.col("duplicate_of").is_in(list(cases)).fill_null(False)
        is_gone = pl.col("case_id").is_in(list(cases)).fill_null(False)
        if _table_stem(name) == "duplicate_pairs":
            is_gone |= is_copy
        if "mask" in rows.columns:
            for is_removed, file in rows.select(is_gone, "mask").drop_nulls().iter_rows():
                path = posixpath.join(posixpath.dirname(name), inner_path(file) or "")
                if is_removed:
                    masks.removed.add(path)
                else:
                    masks.kept.add(path)
        if rows.filter(is_gone | is_copy).is_empty():
            return False
        rows = rows.filter(~is_gone).drop(ROW)
        if "duplicate_of" in rows.columns:
            blanked = pl.when(is_copy).then(pl.lit("")).otherwise("duplicate_of")
            rows = rows.with_columns(duplicate_of=blanked)
        rewrite_table(self._files[name], rows, self._encoding, table.commas_are_decimal)
        return True

    def _remove_pairs(self, cases: Collection[str]) -> bool:
        path = self._files.get(competition.PAIRS_FILE)
        if path is None:
            return False
        lines = [line for line in path.read_bytes().split(b"\n") if line.strip()]
        pairs = competition.read_pairs(path).frame
        if pairs.is_empty():
            return False
        is_gone = pl.any_horizontal(pl.col("case_id", "duplicate_of").is_in(list(cases)))
        removed = set(pairs.filter(is_gone)[ROW])
        kept = (line for number, line in enumerate(lines, 1) if number not in removed)
        if removed:
            path.write_bytes(b"".join(line + b"\n" for line in kept))
        return bool(removed)
