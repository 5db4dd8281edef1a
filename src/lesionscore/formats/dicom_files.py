"""DICOM files: which they are, whatever their names, and reading one."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lesionscore.errors import Failure, Unusable
from lesionscore.formats.files import is_litter
from lesionscore.messages import Message

MAX_DICOM_BYTES = 2**30
MAX_FOLDER_DEPTH = 4
SIGNATURE_AT = slice(128, 132)
FIRST_GROUP = b"\x08\x00"  # an old file has no preamble, and begins with its first element
MODALITY = 0x00080060
DEFLATED = b"1.2.840.10008.1.2.1.99"
META_BYTES = 1024
# A word also ends where a capital follows a small letter, as in linaPTV.
WORD_START = "(?:(?<![a-z])|(?-i:(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z]?[a-z])))"
WORD_END = "(?:(?![a-z])|(?-i:(?<=[a-z])(?=[A-Z])))"
LEAST_ID_CHARACTERS = 5  # a shorter id could as well be a dose, as in PTV7000
# Anonymised files are often named after their site. A structure of that name names no one.
STAND_INS = (
    "abdomen", "anon", "anonymized", "anonymous", "bladder", "body", "boost", "brain", "breast",
    "case", "chest", "head", "heart", "kidney", "liver", "lung", "neck", "patient", "pelvis",
    "phantom", "prostate", "rectum", "spine", "test", "thorax", "tumor", "tumour",
)  # fmt: skip


def is_dicom(path: Path) -> bool:
    """By its first bytes."""
    if is_litter(path.name) or not path.is_file() or path.is_symlink():
        return False
    with path.open("rb") as file:
        start = file.read(SIGNATURE_AT.stop)
    has_no_other_kind = path.suffix.lower() == ".dcm" or not path.suffix[1:2].isalpha()
    return start[SIGNATURE_AT] == b"DICM" or (start.startswith(FIRST_GROUP) and has_no_other_kind)


def dicom_files_in(place: Path, depth: int = MAX_FOLDER_DEPTH) -> Iterator[Path]:
    """The file itself, or those in a folder and below it."""
    if not place.is_dir():
        yield from filter(is_dicom, [place])
    elif depth and not place.is_symlink():
        for path in sorted(place.iterdir()):
            if not is_litter(path.name):
                yield from dicom_files_in(path, depth - 1)


@contextmanager
def naming_dicom_damage() -> Iterator[None]:
    """pydicom and highdicom raise many kinds of error on a damaged file, also after reading it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (Failure, MemoryError):
        raise
    except Exception as error:
        # The library's own words may quote a value, and so a patient's name.
        cause = Message("it is not a whole DICOM file ({error})", error=type(error).__name__)
        raise Unusable(cause, Message("export it again")) from None


def _refuse_unbounded(path: Path) -> None:
    with path.open("rb") as file:
        is_deflated = DEFLATED in file.read(META_BYTES)
    if is_deflated:
        cause = Message("it is a deflated DICOM file, which could expand without end")
        raise Unusable(cause, Message("export it without compression"))
    if path.stat().st_size > MAX_DICOM_BYTES:
        cause = Message("it is larger than the limit of {limit:,} bytes", limit=MAX_DICOM_BYTES)
        raise Unusable(cause, Message("split it, or check the file"))


def read_header(path: Path, last_tag: int = 0x7FDF0000) -> Any:
    """A file's elements up to one tag; by default, all but its pixels."""
    from pydicom.filereader import read_partial

    _refuse_unbounded(path)
    with naming_dicom_damage(), path.open("rb") as file:
        return read_partial(file, stop_when=lambda tag, *_: tag > last_tag, force=True)


def modality_of(path: Path) -> str:
    """Such as CT, RTSTRUCT, SEG or SR. It is empty if the file cannot be read."""
    with suppress(Unusable), naming_dicom_damage():
        return str(read_header(path, MODALITY).get("Modality", ""))
    return ""


def _spellings_of_name(dataset: Any) -> list[str]:
    """Patterns for the patient's name and its parts. A name with digits is a pseudonym."""
    name = str(dataset.get("PatientName", "")).casefold()
    patterns = []
    for group in () if re.search(r"\d", name) else name.split("="):
        parts = [part for part in re.split(r"[\^ ,_]", group) if part and part not in STAND_INS]
        whole = "".join(parts)
        if len(parts) > 1 and len(whole.encode()) > 3:
            # Short parts, as in Li Na, count only together and as words of their own.
            orders = ("[^a-z0-9]?".join(map(re.escape, each)) for each in (parts, parts[::-1]))
            patterns += [
                f"{WORD_START}{order}{WORD_END}" if whole.isascii() else order for order in orders
            ]
        given_name = whole[-2:] if not whole.isascii() else ""
        patterns += [
            re.escape(part)
            for part in (whole, *parts, given_name)
            if len(part.encode()) > 4 or (len(part.encode()) > 3 and part in parts)
        ]
    return patterns


def names_patient(dataset: Any, text: str) -> bool:
    """Whether a text holds the patient's name, or a part of it."""
    return any(re.search(each, text, re.IGNORECASE) for each in _spellings_of_name(dataset))


def _spellings_of_id(dataset: Any) -> list[str]:
    """Patterns for the patient's id with any punctuation, and for its number alone."""
    stated = str(dataset.get("PatientID", "")).strip()
    parts = re.findall(r"\d+|[^\W\d_]+", stated)
    if len("".join(parts)) < LEAST_ID_CHARACTERS or stated.casefold() in STAND_INS:
        return []
    numbers = [part for part in parts if part.isdecimal() and len(part) >= LEAST_ID_CHARACTERS]
    return [r"[\W_]?".join(parts), *numbers]


def without_identity(dataset: Any, label: str) -> str:
    """A label without the patient's name and id. It is empty if it held nothing else."""
    patterns = _spellings_of_id(dataset) + _spellings_of_name(dataset)
    rest = re.sub("|".join(patterns), "", label, flags=re.IGNORECASE) if patterns else label
    return label if rest == label else rest.strip(" _-.,()")


def refuse_name_as_id(dataset: Any, case: str) -> None:
    """A case's id is stored and shown, so it must not be the patient's name."""
    if names_patient(dataset, case):
        raise Unusable(
            Message("its file name holds the patient's name, and would become the case's id"),
            Message("rename the file"),
        )
