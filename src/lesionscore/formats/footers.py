"""Lines in a table that are no rows of it: a footer, a row of units, or a code fence.

A row that holds data is never one of these. Where it might be, the user is asked.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal

MOST_FOOTER_ROWS = 10
FOOTER = re.compile(
    r"(共|共计|合计|总计|总共|总数|一共|以上)\s*:?\s*(\d+\s*\D{0,8}|[一二两三四五六七八九十百]+[例条人个])$"
    r"|(导出|打印|制表|填表|审核|统计|生成|记录数|病例数)(人|者|员|时间|日期|单位|于)?\s*[:\s\d]"
    r"|(备注|注|说明|数据来源|来源)\s*:|第\s*\d+\s*页|以下空白|(合计|总计):?$"
    r"|(exported|printed|generated|created|prepared|downloaded|last updated)[\s:]"
    r"|(notes?|source|date|export (date|time))\s*:|page \d+|end of (report|file|table|list)"
    r"|(grand )?(total|count)( \w+)?\s*[:=\s]\s*\d+( \w+)?$|n\s*=\s*\d+$"
    r"|\(?\d+ (cases?|rows?|records?|patients?|lesions?|studies)\b",
    re.IGNORECASE,
)
# These may head a row of figures under the columns. Each may be a case's id too.
SUMMARY = re.compile(
    r"(mean|average|median|total|grand total|sum|sd|std"
    r"|平均|平均值|均值|中位数|标准差|合计|总计):?",
    re.IGNORECASE,
)
NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?%?")
FENCE = r"^(```|~~~)\w*$"
OUR_UNITS = ("mm", "毫米", "px", "pixel", "pixels", "像素", "%", "ml", "mm2", "mm3", "hu")
OTHER_LENGTHS = ("cm", "厘米", "m", "um", "μm", "微米", "in", "inch")
UNITS = (*OUR_UNITS, *OTHER_LENGTHS, "years", "岁", "kg", "s")
NO_UNIT = ("", "-", "—", "/", "1", "0-1", "unit", "units", "单位", "id", "text", "n/a")
LastRow = Literal["row", "footer", "like_a_summary", "unclear"]


def _filled(cells: Iterable[object]) -> list[str]:
    texts = (cell for cell in cells if isinstance(cell, str))
    return [unicodedata.normalize("NFKC", text).strip() for text in texts if text.strip()]


def is_footer(cells: Iterable[object]) -> bool:
    """Whether a row says something about the table, and holds nothing else.

    >>> [is_footer([text, ""]) for text in ("共4例", "Exported 2025-01-06", "total_04", "SD")]
    [True, True, False, False]
    >>> is_footer(["导出时间：", "2025-01-06"]), is_footer(["page 1", "12.5"])
    (True, False)
    """
    filled = _filled(cells)
    if len(filled) == 1 and re.match(FENCE, filled[0]):
        return True
    return bool(filled) and all(
        FOOTER.match(text) or (before.endswith(":") and not NUMBER.fullmatch(text))
        for before, text in zip(["", *filled], filled, strict=False)
    )


def kind_of_last_row(cells: Sequence[object], rows_above: Sequence[Sequence[object]]) -> LastRow:
    """A summary leaves cells empty that every row above it fills. A case does not.

    >>> above = [("a", "1", "20.5"), ("b", "1", "7")]
    >>> [kind_of_last_row(row, above) for row in (("SD", "1", "9"), ("SD", "", "9.5"))]
    ['like_a_summary', 'unclear']
    """
    if is_footer(cells):
        return "footer"
    first, *others = _filled(cells)
    if not (SUMMARY.fullmatch(first) or FOOTER.match(first)):
        return "row"
    has_gaps = bool(rows_above) and any(
        not cell and all(row[at] for row in rows_above) for at, cell in enumerate(cells)
    )
    if SUMMARY.fullmatch(first) and first.isascii():
        return "unclear" if has_gaps else "like_a_summary"
    is_like_the_others = not has_gaps and any(map(NUMBER.fullmatch, others))
    return "like_a_summary" if is_like_the_others else "unclear"


def units_in(cells: Sequence[str]) -> list[str] | None:
    """Each cell's unit, if the row holds nothing but units.

    >>> units_in(["", "(mm)", "[%]"]), units_in(["a", "mm"])
    (['', 'mm', '%'], None)
    """
    units = [unicodedata.normalize("NFKC", cell).strip(" ()[]").lower() for cell in cells]
    is_of_units = all(unit in (*UNITS, *NO_UNIT) for unit in units)
    # `m`, `s` and `in` could as well be a sex or an id.
    has_a_plain_unit = any(unit in UNITS and unit not in ("m", "s", "in") for unit in units)
    has_only_dashes = not any(unit.strip("-—") for unit in units)
    return units if has_only_dashes or (is_of_units and has_a_plain_unit) else None
