"""The headers that hospitals use for our columns."""

import re
from collections.abc import Collection
from dataclasses import replace

from lesionscore.formats.tables import Table
from lesionscore.messages import Message

# Each as `column_name` spells it.
USUAL = {
    "case_id": (
        *("检查号", "检查编号", "检查id", "病例号", "病例编号", "病例id", "影像号", "case"),
        *("accession", "accession_number", "accessionnumber", "study_id", "exam_id", "image_id"),
    ),
    "patient_id": (
        *(who + what for who in ("患者", "病人") for what in ("id", "_id", "号", "编号")),
        *("住院号", "门诊号", "病历号", "patientid", "patient", "patient_no", "pid", "mrn"),
    ),
    "positive": ("金标准", "参考标准", "真值", "truth", "ground_truth", "gold_standard"),
    "reader": ("阅片者", "阅片医生", "阅片人", "医生", "医师", "reader_id", "radiologist"),
    "condition": ("条件", "阅片方式", "阅片条件", "方式", "modality", "treatment"),
    "rating": ("评级", "评分", "阅片评分", "score"),
}
OF_A_PERSON = re.compile(
    "|".join(USUAL["patient_id"])
    + r"|((patient|subject|first|last|full|family|given)_?)?name|dob|受检[者人]|患者|病人"
    + r"|.*(birth|phone|姓名|名字|身份证|出生|电话|手机|住址|就诊卡|医保卡|卡号).*"
)


def with_usual_headers(table: Table, ours: Collection[str], taken: Collection[str] = ()) -> Table:
    """Each of `ours` that the table lacks, where just one usual header stands for it.

    A header that is `taken` has been given another meaning.
    """
    present = table.frame.columns
    found = {}
    for name in (each for each in ours if each not in present):
        if (
            len(theirs := [each for each in USUAL[name] if each in present and each not in taken])
            == 1
        ):
            found[theirs[0]] = name
    notes = [
        Message("{name}: {theirs} is taken for {ours}.", name=table.name, theirs=theirs, ours=name)
        for theirs, name in found.items()
    ]
    return replace(table, frame=table.frame.rename(found), notes=[*table.notes, *notes])
