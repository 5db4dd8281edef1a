"""A list of ids: one on each line, or a table's column."""

from pathlib import Path

from lesionscore.errors import refusal
from lesionscore.formats.files import composed, read_text
from lesionscore.formats.table_files import read_table
from lesionscore.formats.tables import MAX_TABLE_BYTES
from lesionscore.messages import Message
from lesionscore.spelling import column_name

HEADERS = ("case_id", "patient_id", "patientid", "studyuid", "accessionnumber", "患者id", "检查号")


def read_ids(path: Path, encoding: str | None = None) -> list[str]:
    """A table needs one of the usual headers. A plain list needs none."""
    if not path.is_file():
        raise refusal(path, Message("there is no such file"), Message("check the path"))
    if path.suffix.lower() != ".xlsx":
        lines = composed(read_text(path, MAX_TABLE_BYTES, encoding)).split()
        if not any(mark in "".join(lines) for mark in ",;"):
            return [
                line.strip('"') for line in lines if column_name(line.strip('"')) not in HEADERS
            ]
    rows = read_table(path, HEADERS, encoding).frame
    header = next(name for name in HEADERS if name in rows.columns)
    return [each for each in rows[header] if each]
