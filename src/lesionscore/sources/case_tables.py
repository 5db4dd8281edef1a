"""A table with a row for each case, and a column for each finding (DIAG-1)."""

import re
from dataclasses import replace
from pathlib import Path

import polars as pl

from lesionscore.errors import Problems, WrongUsage, refusal
from lesionscore.formats.cells import Cells
from lesionscore.formats.tables import ROW, SUFFIXES, Table
from lesionscore.inputs.drafts.draft import DROP, Draft
from lesionscore.inputs.options import place
from lesionscore.inputs.tables.unknown_cases import unknown_in_table
from lesionscore.inputs.tables.usual_headers import OF_A_PERSON
from lesionscore.messages import COLON, Message, joined
from lesionscore.rules.case_task import finding_name
from lesionscore.sources.base import source_files
from lesionscore.sources.finding_columns import finding_headers, is_listed, list_column
from lesionscore.sources.table_mapping import (
    CASE_COLUMNS,
    IDS,
    SHOWN_VALUES,
    TableMapping,
    mapped_cases_table,
    renamed,
)

USUAL_STRATA = re.compile(
    r"age|sex|gender|cent(re|er)|site|hospital|scanner|vendor|manufacturer|device|modality|view|"
    r"month|((study|exam|scan)_?)?date|(患者)?(年龄.{0,3}|性别)|"
    r"中心|医院|院区|(检查)?设备(型号|厂商)?|机型|厂商|"
    r"月份|(检查|扫描)?日期|检查时间"
)


def fill(draft: Draft, source: Path | Table) -> None:
    """A reference may add a table of further columns, and each reader's own table."""
    encoding = draft.reading.get("encoding")
    mapping = TableMapping.of(draft.reading, IDS)
    table = mapping.read(source, encoding)
    draft.cases_file = table.name
    draft.notes += table.notes
    if path := place(draft.reading, "cases"):
        if not draft.is_reference:
            raise WrongUsage(
                Message("What is known of the cases belongs to the package. Leave out --cases.")
            )
        further = TableMapping.of(draft.reading, IDS)
        listing = mapped_cases_table(path, draft.reading, further)
        draft.notes += listing.notes
        listing = replace(listing, frame=listing.frame.rename({_ids(further, listing): "case_id"}))
        table = _joined(table, _ids(mapping, table), listing)
        mapping.case_columns |= further.case_columns
    draft.case_rows = _our_columns(draft, table, mapping, with_strata=draft.is_reference)
    if draft.is_reference and (folder := place(draft.reading, "readers")):
        for path in source_files(folder, *SUFFIXES):
            of_reader = TableMapping.of(draft.reading, IDS)
            own = of_reader.read(path, encoding)
            of_reader.columns = {"case_id": _ids(of_reader, own)}
            rows = _our_columns(draft, own, of_reader, with_strata=False)
            draft.readers[path.stem] = Table(own.name, rows.fill_null(""))


def _ids(mapping: TableMapping, table: Table) -> str:
    header = mapping.headers.get("case_id", "case_id")
    header = header if header in table.frame.columns else "case_id"
    Cells(table).require(header)
    return header


def _joined(table: Table, ids: str, listing: Table) -> Table:
    """Where both have a column, the first table's stands."""
    if listing.frame["case_id"].is_duplicated().any():
        cause = Message("it has several rows for one case")
        raise refusal(listing.name, cause, Message("keep one"))
    own = table.frame.select(row=ROW, case_id=ids)
    Problems(unknown_in_table(table.name, own, listing.frame["case_id"])).raise_any()
    added = [name for name in listing.frame.columns[1:] if name not in table.frame.columns]
    further = listing.frame.select(
        pl.col("case_id").alias(ids), *(name for name in added if name != "case_id")
    )
    return replace(table, frame=table.frame.join(further, ids, maintain_order="left"))


def _our_columns(
    draft: Draft, table: Table, mapping: TableMapping, *, with_strata: bool
) -> pl.DataFrame:
    findings = draft.track.rules.findings
    names = _stated_headers(draft, table, mapping) | {"case_id": _ids(mapping, table)}
    free = [name for name in table.frame.columns[1:] if name not in names.values()]
    stated = {name.partition(".")[0] for name in names}
    unstated = {name: finding for name, finding in findings.items() if name not in stated}
    names |= finding_headers(unstated, free, predicted=not draft.is_reference)

    free = [name for name in free if name not in names.values()]
    lacking = [name for name in unstated if findings[name].kind == "binary" and name not in names]
    lists = list_column(table.frame.select(free), lacking) if lacking else None
    if lists:
        expanded = {f"#{name}": is_listed(table.frame[lists], name) for name in lacking}
        table = replace(table, frame=table.frame.with_columns(**expanded))
        names |= {name: f"#{name}" for name in lacking}
        free.remove(lists)
    of_findings = [name for name in names if name.partition(".")[0] in findings]
    _report_absent(draft, table, of_findings)

    # An unknown column might name a patient, so it is a stratum only where nothing is kept.
    known = [name for name in free if name in CASE_COLUMNS or USUAL_STRATA.fullmatch(name)]
    impersonal = [name for name in free if name in known or not OF_A_PERSON.fullmatch(name)]
    kept = (known if draft.is_stored else impersonal) if with_strata else []
    names = {name: name for name in kept} | names
    if unread := ", ".join(name for name in free if name not in kept):
        draft.notes.append(Message("{name}: not used: {unread}", name=table.name, unread=unread))
    if strata := [name for name in kept if not draft.is_stored and name not in CASE_COLUMNS]:
        draft.notes.append(Message("Kept for subgroups: {columns}.", columns=", ".join(strata)))
    shown = {ours: lists if theirs[0] == "#" else theirs for ours, theirs in names.items()}
    renamings = (ours if ours == theirs else f"{theirs} → {ours}" for ours, theirs in shown.items())
    draft.describe(Message("Columns: {renamings}", renamings=", ".join(renamings)))
    rows = _with_mapped_values(draft, renamed(draft, table, names, mapping), of_findings)
    for name in (each for each in of_findings if with_strata and each in findings):
        if (
            len(counts := rows[name].drop_nulls().alias("cell").value_counts().sort("cell"))
            <= SHOWN_VALUES
        ):
            listed = ", ".join(f"{cell} × {count}" for cell, count in counts.rows())
            draft.describe(joined(COLON, [name, listed]))
    return rows


def _stated_headers(draft: Draft, table: Table, mapping: TableMapping) -> dict[str, str]:
    """By our names. In a reference, a name that is not ours keeps its column as a stratum."""
    findings = draft.track.rules.findings
    present = table.frame.columns[1:]
    names = {}
    for ours, theirs in mapping.headers.items():
        name, dot, label = ours.partition(".")
        if ours == "case_id":
            continue
        if theirs not in present:
            fix = Message("choose from {present}", present=", ".join(present))
            raise refusal(table.name, Message("it has no column {theirs!r}", theirs=theirs), fix)
        names[finding_name(name) + dot + label if finding_name(name) in findings else ours] = theirs
    if not draft.is_reference:
        return {ours: names[ours] for ours in names if ours.partition(".")[0] in findings}
    return names


def _report_absent(draft: Draft, table: Table, of_findings: list[str]) -> None:
    findings = draft.track.rules.findings
    given = {name.partition(".")[0] for name in of_findings}
    if not given:
        cause = Message(
            "no column is a finding (it has {present})", present=", ".join(table.frame.columns[1:])
        )
        fix = Message(
            "name one of {findings} with --column {first}=THEIRS",
            findings=", ".join(findings),
            first=next(iter(findings)),
        )
        raise refusal(table.name, cause, fix)
    if absent := ", ".join(name for name in findings if name not in given):
        draft.notes.append(
            Message("{name} has no column for {findings}.", name=table.name, findings=absent)
        )


def _with_mapped_values(draft: Draft, rows: pl.DataFrame, of_findings: list[str]) -> pl.DataFrame:
    """--map applies to the findings' words. `drop` empties a cell."""
    for name in (each for each in of_findings if draft.names and "." not in each):
        counts = rows[name].drop_nulls().alias("cell").value_counts().rows()
        meant = {cell: draft.meaning(cell, n) for cell, n in counts if draft.mapped(cell) != cell}
        rows = rows.with_columns(pl.col(name).replace(meant).replace(DROP, None))
    return rows
