"""A column of dates as months, quarters or years (MET-12). A single day may name a patient."""

import polars as pl

MOST_PERIODS = 12
CENTURY_TURNS_AT = 30  # as in Excel
LEAST_SHARE_OF_DATES = 0.5  # of the cells that hold a digit; the rest are slips
YEAR = r"(?<year>(?:19|20)\d\d)"
TIME = r"(?:[ T].*)?$"
YEAR_FIRST = rf"^{YEAR}(?:[-/.]|年)(?<month>\d\d?)(?:[-/.]|月)(?<day>\d\d?)日?{TIME}"
DICOM = rf"^{YEAR}(?<month>\d\d)(?<day>\d\d)(?:\d{{4}}|\d{{6}})?(?:\.\d+)?{TIME}"
YEAR_LAST = rf"^(?<first>\d\d?)[-/.](?<second>\d\d?)[-/.]{YEAR}{TIME}"
NAMED_MONTH = rf"^(?:\d\d?[-/ ])?(?<month>[A-Za-z]{{3}})[a-z]*[-/ ](?:\d\d?,? )?{YEAR}{TIME}"
# Excel may leave out the century: 3/5/24, or 05-Mar-24.
SHORT_YEAR = rf"^(\d\d?[-/.](?:\d\d?|[A-Za-z]{{3}})[-/.])(\d\d)({TIME})"
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def _parts(text: pl.Series, pattern: str) -> pl.DataFrame:
    return text.str.extract_groups(pattern).struct.unnest()


def _with_centuries(text: pl.Series) -> pl.Series:
    """Only where the column has a slash, a dash or a month's name: 1.2.30 is a version."""
    if not (text.str.contains(SHORT_YEAR) & text.str.contains("[-/]")).any():
        return text
    this_century = text.str.replace(SHORT_YEAR, "${1}20${2}${3}")
    last_century = text.str.replace(SHORT_YEAR, "${1}19${2}${3}")
    year = text.str.extract(SHORT_YEAR, 2).cast(pl.Int64).fill_null(0)
    return this_century.zip_with(year < CENTURY_TURNS_AT, last_century)


def _years_and_months(text: pl.Series) -> pl.DataFrame:
    """The month is null where 05/03/2024 could be in March or in May."""
    forms = [
        _parts(text, pattern)
        .cast(pl.Int64)
        .select(pl.when(pl.col("month").is_between(1, 12), pl.col("day") <= 31).then(pl.all()))
        for pattern in (YEAR_FIRST, DICOM)
    ]
    number_of = {name: number for number, name in enumerate(MONTHS, 1)}
    month = pl.col("month").str.to_lowercase().replace_strict(number_of, default=None)
    named = _parts(text, NAMED_MONTH).with_columns(month=month).cast(pl.Int64)
    forms.append(named.select(pl.when(pl.col("month").is_not_null()).then(pl.all())))

    last = _parts(text, YEAR_LAST).cast(pl.Int64)
    could_be_months = [name for name in ("first", "second") if not (last[name] > 12).any()]
    known = pl.col(could_be_months[0]) if len(could_be_months) == 1 else pl.lit(None, pl.Int64)
    forms.append(last.with_columns(month=known))
    return pl.select(
        pl.coalesce(form[name] for form in forms).alias(name) for name in ("year", "month")
    )


def periods(text: pl.Series, most: int = MOST_PERIODS, kind: str = "") -> pl.Series | None:
    """Each date's period, of the shortest kind that gives at `most` so many. None for other text.

    `kind` asks for months, quarters or years. Dates that do not show their month give years.

    >>> periods(pl.Series(["2024-03-05", "2024年3月31日", "20240401"])).to_list()
    ['2024-03', '2024-03', '2024-04']
    >>> two_years = [f"13/{month}/{year}" for year in (2023, 2024) for month in range(1, 13)]
    >>> periods(pl.Series(two_years))[0]
    '2023-Q1'
    """
    text = _with_centuries(text)
    if not text.str.contains(YEAR).any():
        return None
    dates = _years_and_months(text)
    if dates["year"].count() < LEAST_SHARE_OF_DATES * len(text.filter(text.str.contains(r"\d"))):
        return None
    month = pl.col("month")
    kinds = dates.select(
        months=pl.format("{}-{}", "year", month.cast(pl.String).str.zfill(2)),
        quarters=pl.format("{}-Q{}", "year", (month + 2) // 3),
        years=pl.col("year").cast(pl.String),
    )
    if dates["month"].count() == dates["year"].count():
        for shortest in [kind] if kind else ["months", "quarters"]:
            if kind or kinds[shortest].drop_nulls().n_unique() <= most:
                return kinds[shortest]
    return kinds["years"]
