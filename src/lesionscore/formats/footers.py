"""Lines under a table that are no rows of it, such as a count or the date of the export."""

import re
import unicodedata
from collections.abc import Iterable

MOST_FOOTER_ROWS = 10
MOST_FOOTER_CELLS = 4
FOOTER = re.compile(
    r"(共|共计|合计|总计|总共|总数|一共|以上)\s*:?\s*(\d+\s*\D{0,8}|[一二两三四五六七八九十百]+[例条人个])$"
    r"|(导出|打印|制表|填表|审核|统计|生成|记录数|病例数)(人|者|员|时间|日期|单位|于)?\s*[:\s\d]"
    r"|(备注|注|说明|数据来源|来源)\s*:|第\s*\d+\s*页|以下空白"
    r"|(exported|printed|generated|created|prepared|downloaded|last updated)[\s:]"
    r"|(notes?|source|date|export (date|time))\s*:|page \d+|end of (report|file|table|list)"
    r"|(grand )?(total|count)( \w+)?\s*[:=\s]\s*\d+( \w+)?$|n\s*=\s*\d+$"
    r"|\(?\d+ (cases?|rows?|records?|patients?|lesions?|studies)\b",
    re.IGNORECASE,
)
# A row of figures under the columns, which may fill all of them.
SUMMARY = re.compile(
    r"(mean|average|median|total|grand total|sum|sd|std"
    r"|平均|平均值|均值|中位数|标准差|合计|总计):?",
    re.IGNORECASE,
)


def is_footer(cells: Iterable[object]) -> bool:
    """Whether a row at the end of a table says something about the table.

    >>> [is_footer([text, ""]) for text in ("共4例", "Exported 2025-01-06", "total_04", "病例 4")]
    [True, True, False, False]
    """
    filled = [cell for cell in cells if isinstance(cell, str) and cell.strip()]
    text = unicodedata.normalize("NFKC", filled[0]).strip() if filled else ""
    if SUMMARY.fullmatch(text):
        return True
    return len(filled) <= MOST_FOOTER_CELLS and bool(FOOTER.match(text))
