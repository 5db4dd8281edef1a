"""The free columns of a cases table, in one spelling each."""

import polars as pl

# What people and programs write where they have no value.
PLACEHOLDERS = (
    *(
        "na",
        "n/a",
        "n.a.",
        "#n/a",
        "<na>",
        "nan",
        "null",
        "nil",
        "none",
        "missing",
        "unknown",
        "unk",
    ),
    *("-", "--", "---", "—", "——", "/", "\\", "\\n", "?", "??", ".", "*", "-1", "tbd", "(null)"),
    *("anonymous", "anonymized", "anonymised", "anon", r"not available"),
    *("无", "暂无", "未知", "不详", "缺失", "缺", "空", "匿名", "未填", "未提供", "待补"),
)
# In a column that sorts cases into groups, these may be groups.
REAL_ANSWERS = ("none", "无", "-", "-1", "nil")


def _plain(text: pl.Series) -> pl.Series:
    spaced = text.str.normalize("NFKC").str.replace_all(r"[\u200b\ufeff]", "")
    return spaced.str.replace_all(r"\s+", " ").str.strip_chars()


def without_placeholders(ids: pl.Series) -> pl.Series:
    """Ids, with null for each cell that only says there is none.

    >>> without_placeholders(pl.Series(["P1", "NA", "未知", "0"])).to_list()
    ['P1', None, None, '0']
    """
    return ids.set(_plain(ids).str.to_lowercase().is_in(PLACEHOLDERS).fill_null(False), None)


def as_strata(text: pl.Series) -> pl.Series:
    """A column in which each value has one spelling: its commonest, or else its shortest.

    Capitals, spaces and character width make no other value. Neither does a number's form. Among
    numbers, a placeholder is no value.

    >>> as_strata(pl.Series(["North  Hospital", "north hospital", "North Hospital"])).n_unique()
    1
    >>> as_strata(pl.Series(["1.250", "１．２５", "1,25", "NA"])).to_list()
    ['1.25', '1.25', '1.25', None]
    """
    rows = _plain(text).to_frame("text").with_columns(key=pl.col("text").str.to_lowercase())
    number = pl.col("text").str.replace(r"^(-?\d+),(\d+)$", "$1.$2")
    is_number = number.str.contains(r"^[+-]?(\d{1,15}\.?\d{0,15}|\.\d{1,15})$")
    value = number.cast(pl.Float64, strict=False).cast(pl.String)
    rows = rows.with_columns(
        text=pl.when(is_number).then(number).otherwise("text"),
        key=pl.when(is_number).then(value).otherwise("key"),
        is_number=is_number,
    )
    is_absent = pl.col("key").is_in(list(set(PLACEHOLDERS) - set(REAL_ANSWERS) | {"-"}))
    if rows.select((pl.col("is_number") | is_absent).all() & pl.col("is_number").any()).item():
        rows = rows.with_columns(text=pl.when(~is_absent).then("text"))
    order = -pl.col("count"), pl.col("text").str.len_chars(), "text"
    rows = rows.with_columns(count=pl.len().over("text").cast(pl.Int64))
    chosen = pl.col("text").sort_by(*order).first().over("key")
    return rows.select(chosen.alias(text.name)).to_series()
