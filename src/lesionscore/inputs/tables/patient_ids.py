"""One id for each patient, from the several numbers that a hospital's table gives them."""

from collections.abc import Collection

import polars as pl

from lesionscore.inputs.tables.case_columns import without_placeholders

MOSTLY = 0.9
FILLER = r"^(0+|1{4,}|8{4,}|9{3,})$"  # unless it is as rare as a real id
RECORD_NUMBER = r"\d{3}"


def _real_ids(cells: pl.Series) -> pl.Series:
    """Among record numbers, a word or a 0 says that there is none, as for an outpatient.

    >>> _real_ids(pl.Series([*map(str, range(7001, 7020)), "门诊", "0", "0", "999"])).null_count()
    3
    """
    ids = without_placeholders(cells.replace("", None))
    distinct = ids.drop_nulls().unique()
    is_number = distinct.str.contains(RECORD_NUMBER)
    if not is_number.any() or is_number.sum() < MOSTLY * len(distinct) - 1:
        return ids
    cell = pl.first()
    count = pl.len().over(cell)
    is_filler = cell.str.contains(FILLER)
    is_none = cell.str.contains(r"^\D+$") | (is_filler & (count > count.filter(~is_filler).max()))
    return ids.to_frame().select(pl.when(~is_none.fill_null(False)).then(cell)).to_series()


def patients_of(columns: pl.DataFrame, secret: Collection[str], cases: pl.Series) -> pl.Series:
    """The surest column is first. A row without it joins the patient who shares another number.

    A `secret` number is replaced by the first of its `cases`.

    >>> rows = pl.DataFrame({"id": ["P1", "", "", ""], "stay": ["a", "a", "b", ""]})
    >>> patients_of(rows, (), rows["id"]).to_list()
    ['P1', 'P1', 'stay:b', '']
    """
    patient = pl.col("#patient")
    rows = pl.DataFrame(map(_real_ids, columns)).with_columns(
        cases.cast(pl.String).alias("#case"), pl.lit(None, pl.String).alias("#patient")
    )
    for at, header in enumerate(columns.columns):
        own = pl.col("#case").min().over(header) if header in secret else pl.col(header)
        own = pl.when(pl.col(header).is_not_null()).then(f"{header}:" + own if at else own)
        rows = rows.with_columns(patient.fill_null(own))
        later = columns.columns[at + 1 :]
        # One link may lead to the next, so each column is tried once for each.
        for other in later * len(later):
            is_clear = pl.col(other).is_not_null() & (patient.min() == patient.max()).over(other)
            rows = rows.with_columns(
                patient.fill_null(pl.when(is_clear).then(patient.min().over(other)))
            )
    return rows["#patient"].fill_null("")
