"""The headers that hospitals use for our columns."""

import re
from collections.abc import Collection
from dataclasses import replace

from lesionscore.formats.tables import ROW, Table
from lesionscore.inputs.tables.patient_ids import patients_of
from lesionscore.messages import Message

PATIENT = ("患者", "病人", "受检者", "受试者")
# These are never kept, even as an id.
OF_A_CITIZEN = ("身份证号", "身份证号码", "身份证", "证件号", "证件号码")
# Each as `column_name` spells it.
USUAL = {
    "case_id": (
        *("检查号", "检查编号", "检查id", "病例号", "病例编号", "病例id", "影像号", "case"),
        *("accession", "accession_number", "accessionnumber", "study_id", "exam_id", "image_id"),
    ),
    # The surest is first: one patient may have a new number at each visit.
    "patient_id": (
        *(who + what for who in PATIENT for what in ("id", "_id", "号", "编号", "编码")),
        *("patientid", "patient", "patient_no", "patient_number", "subject_id", "pid", "mrn"),
        *("病案号", "病历号", "登记号", *OF_A_CITIZEN, "住院号", "门诊号"),
    ),
    "positive": ("金标准", "参考标准", "真值", "truth", "ground_truth", "gold_standard"),
    "reader": ("阅片者", "阅片医生", "阅片人", "医生", "医师", "reader_id", "radiologist"),
    "condition": ("条件", "阅片方式", "阅片条件", "方式", "modality", "treatment"),
    "rating": ("评级", "评分", "阅片评分", "score"),
}
OF_A_PERSON = re.compile(
    "|".join((*USUAL["patient_id"], *PATIENT))
    + r"|((patient|pt|subject|first|last|full|family|given|contact)('?s)?_?)?(sur)?name|dob"
    + r"|.*(birth(?!_?weight)|phone|address|姓名|名字|身份证|证件号|出生(?!体重)|电话|手机).*"
    + r"|.*(住址|地址|就诊卡|医保卡|卡号).*|(病理|影像|标本|申请单?)号"
    # The staff, and the patient's family.
    + r"|(.*ing_?)?(physician|(radi|path)ologist|doctor|dr|surgeon|sonographer|annotator|attending"
    + r"|techn(ologist|ician)|operator)('?s)?(_?name)?"
    + r"|(reported|read|signed|reviewed|verified|approved|requested)_?by"
    + r"|.*(医生|医师|技师|护士|签名|家属)|术者|主刀"
    + r"|(报告|审核|申请|操作|记录|检查|受检|被检|联系|监护|阅片|标注|录入|登记|送检|书写)[人者员]"
)


def with_usual_headers(
    table: Table, ours: Collection[str], taken: Collection[str] = (), ids: str = "case_id"
) -> Table:
    """Each of `ours` that the table lacks, where just one usual header stands for it.

    Several may stand for the ids. A header that is `taken` has been given another meaning.
    `ids` is the header of the cases' ids, if it is no usual one.
    """
    frame = table.frame
    notes = list(table.notes)
    for name in (each for each in USUAL if each in ours and each not in table.frame.columns):
        theirs = [each for each in USUAL[name] if each in frame.columns and each not in taken]
        if name == "patient_id" and theirs:
            cases = next(each for each in (ids, "case_id", ROW) if each in frame.columns)
            secret = [each for each in theirs if each in OF_A_CITIZEN]
            patients = patients_of(frame.select(theirs), secret, frame[cases])
            frame = frame.with_columns(patients.alias(theirs[0])).drop(theirs[1:])
        elif not theirs or (len(theirs) > 1 and name != "case_id"):
            continue
        frame = frame.rename({theirs[0]: name})
        notes.append(
            Message(
                "{name}: {theirs} is taken for {ours}.",
                name=table.name,
                theirs=", ".join(theirs) if name == "patient_id" else theirs[0],
                ours=name,
            )
        )
    return replace(table, frame=frame, notes=notes)
