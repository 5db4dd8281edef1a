"""What a column of someone's table can be, and the headers that people give each."""

import re

from lesionscore.formats.footers import OTHER_LENGTHS
from lesionscore.geometry.boxes import POINT
from lesionscore.hosting.questions import NOT_USED, SUBGROUP, Choice
from lesionscore.language import LANGUAGES, Words
from lesionscore.matching.overlaps import box_columns
from lesionscore.messages import Message
from lesionscore.report.vocabulary import COLUMN_TITLES, subject_title
from lesionscore.rules.model import Rules
from lesionscore.sources.tables import SIDES
from lesionscore.spelling import folded
from lesionscore.tracks.lesions import LesionTrack

PIXEL_SIZE = "spacing_x spacing_y"
TITLES = {
    NOT_USED: Message("Not used"),
    SUBGROUP: Message("A subgroup to report on"),
    PIXEL_SIZE: Message("Pixel size in mm"),
    **COLUMN_TITLES,
}
# They only give the answer that is offered first. The sender always sees it.
USUAL_HEADERS = {
    "case_id": "(病例|检查|影像|图像|序列|样本)(编?号|id|名称?)?|编号|文件名|(case|study|exam|image"
    "|scan|series)(id|uid|name|no|number)?|accession(number)?|file(name)?|id",
    "patient_id": "(患者|病人|住院|门诊)(编?号|id)|patient(id|no|number)?|pid",
    "centre": "医院|中心|来源医院|机构|院区|cent(er|re)|hospital|site|institution",
    PIXEL_SIZE: "像素(间距|大小|尺寸)|pixel(spacing|size)|spacing",
    "spacing_z": "层间距",
    "lesion_id": "(病灶|结节)(编?号|序号|id)|(lesion|nodule|finding)(id|no|number)",
    **{
        axis: f"(中心点?|世界)?(坐标)?{axis}轴?(坐标)?|(coord|center|centre|pos|world|c)?{axis}"
        for axis in POINT
    },
    **{f"{axis}_min": f"{axis}(min|1)|min{axis}|左上角?{axis}|{axis}最小值?" for axis in POINT},
    **{f"{axis}_max": f"{axis}(max|2)|max{axis}|右下角?{axis}|{axis}最大值?" for axis in POINT},
    SIDES["x"]: "框?宽度?|w(idth)?",
    SIDES["y"]: "框?高度?|h(eight)?",
    "diameter_mm": "(结节|病灶|平均|最大)?(直径|大小|长径)|最大径|diam(eter)?(mm)?|size(mm)?",
    "confidence": "置信度|概率|(预测|检出)(概率|分数)|得分|分数|score|prob(ability)?|conf",
    "primary": "(是否)?主(病灶|结节)",
    "status": "(审核|标注)状态",
    "malignant": "良恶性|(是否)?恶性(概率)?|malignancy",
    "density": "(结节)?(密度|类型|性质)",
    "location": "部位|肺叶|肺段",
    **dict.fromkeys(
        ("class", "finding", "kind"), "(病变|病灶)?(类别|类型|分类|名称)|征象|病变|category|type"
    ),
}
UNIT = re.compile(r"_?[(\[]([^()\[\]]*)[)\]]$|[_/](cm|mm|px)$")


def _choices(*roles: str) -> list[Choice]:
    return [Choice(role, TITLES.get(role, "")) for role in (NOT_USED, *roles)]


def case_roles() -> list[Choice]:
    """Of a table of cases."""
    spacings = PIXEL_SIZE, "spacing_x", "spacing_y", "spacing_z"
    return _choices("case_id", "patient_id", "centre", SUBGROUP, "positive", *spacings)


def lesion_roles(track: LesionTrack, *, is_labels: bool) -> list[Choice]:
    """Of a table with a row for each lesion. An attribute goes by its own name."""
    shapes = track.reference_geometry if is_labels else track.predicted_geometry
    roles = ["case_id", "lesion_id"]
    if "point" in shapes:
        roles += [*POINT[: track.dimensions], *[f"diameter_{track.units}"] * is_labels]
    if "box" in shapes:
        axes = POINT[: track.dimensions]
        roles += [*box_columns(track.dimensions), *axes, *(SIDES[axis] for axis in axes)]
    roles += ["polygon"] * ("polygon" in shapes)
    if is_labels:
        roles += ["patient_id", "centre", "primary", "ignore", "status", PIXEL_SIZE]
    else:
        roles += ["confidence", "case_probability"]
    return _choices(*dict.fromkeys(roles), *track.rules.delivered)


def finding_roles(rules: Rules, *, is_labels: bool) -> list[Choice]:
    """Of a table with a row for each case."""
    roles = ["case_id", *rules.findings]
    if is_labels:
        return _choices(*roles, "patient_id", "centre", SUBGROUP)
    of_classes = (
        f"{name}.{label}" for name, each in rules.findings.items() for label in each.classes
    )
    return _choices(*roles, *of_classes)


def unit_in(header: str) -> str:
    """The unit that a header names, if any.

    >>> unit_in("直径(cm)"), unit_in("x_px"), unit_in("x")
    ('cm', 'px', '')
    """
    found = UNIT.search(header)
    return (found[1] or found[2] or "") if found else ""


def is_in_another_unit(header: str, role: str) -> bool:
    """Whether a length would be taken for mm, though its header says otherwise."""
    is_length = (
        role.endswith(("_mm", "_min", "_max"))
        or role.startswith(("spacing", "box_"))
        or role in POINT
    )
    in_pixels = role.endswith("_mm") and unit_in(header) in ("px", "pixel", "pixels", "像素")
    return is_length and (in_pixels or unit_in(header) in OTHER_LENGTHS)


def likely_role(header: str, choices: list[Choice]) -> str:
    """By the header alone.

    >>> [likely_role(header, case_roles()) for header in ("检查号", "像素间距(mm)", "姓名")]
    ['case_id', 'spacing_x spacing_y', '-']
    """
    plain = folded(UNIT.sub("", header))
    for choice in choices:
        titles = [
            say.message(choice.title) or subject_title(choice.value, say)
            for say in map(Words, LANGUAGES)
        ]
        is_usual = re.fullmatch(USUAL_HEADERS.get(choice.value, "(?!)"), plain)
        if is_usual or {plain, folded(header)} & {*map(folded, [choice.value, *titles])}:
            return choice.value
    return NOT_USED
