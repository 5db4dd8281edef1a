"""The cases of a DICOM source: a file each, or a folder each, with the images beside the file."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from lesionscore.errors import Problem, Unusable, refusal
from lesionscore.formats.dicom_files import MAX_FOLDER_DEPTH, dicom_files_in, is_dicom, modality_of
from lesionscore.formats.dicom_series import Series, read_series
from lesionscore.formats.files import composed, is_litter
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.messages import Message
from lesionscore.sources.images import Images

KINDS = ("SR", "RTSTRUCT", "SEG")
FILES_TO_TELL = 3000


@dataclass(frozen=True)
class DicomCase:
    """`beside` is a folder whose other DICOM files may belong to it."""

    case: str
    name: str  # for messages
    path: Path
    beside: Path
    depth: int = MAX_FOLDER_DEPTH

    def files_beside(self) -> Iterator[Path]:
        """The DICOM files in that folder, and `depth` folders down."""
        return dicom_files_in(self.beside, self.depth)


def holds(source: Path, modality: str) -> bool:
    """Whether any of the first files has this modality."""
    folders = (
        [path for path in sorted(source.iterdir()) if path.is_dir()] if source.is_dir() else []
    )
    files = [
        *dicom_files_in(source, 1),
        *(islice((f for each in folders for f in dicom_files_in(each)), FILES_TO_TELL)),
    ]
    return any(modality_of(path) == modality for path in _likely_first(files))


def _likely_first(files: list[Path]) -> list[Path]:
    """The slices of a series have much the same size, and any other file stands out."""
    sizes = {path: path.stat().st_size for path in files}
    usual = sorted(sizes.values())[len(sizes) // 2] if sizes else 0
    return sorted(files, key=lambda path: -abs(sizes[path] - usual))


def dicom_cases(draft: Draft, source: Path, modality: str) -> Iterator[DicomCase]:
    """Each is added to the draft. A file or a folder that gives no case is named."""
    found = list(_in_files(draft, source, modality))
    if source.is_dir():
        found += _in_folders(draft, source, modality, has_other_cases=bool(found))
    if not (found or draft.problems):
        cause = Message("there is no DICOM {modality} file there", modality=modality)
        raise refusal(source.name, cause, Message("check the path"))
    for each in found:
        if len(found) == 1:
            each = replace(each, case=draft.as_only_case(each.case))
        with draft.problems.gathering():
            draft.add_case_file(each.case, each.name)
        yield each


def _case_of(path: Path) -> str:
    """The last part of a UID is no extension."""
    return composed(path.stem if path.suffix[1:2].isalpha() else path.name).strip()


def _in_files(draft: Draft, source: Path, modality: str) -> Iterator[DicomCase]:
    folder = source if source.is_dir() else source.parent
    paths = [source] if source.is_file() else sorted(folder.iterdir())
    for path in paths:
        is_meant = path == source or path.suffix.lower() == ".dcm"
        if is_litter(path.name) or path.is_dir() or not (is_meant or is_dicom(path)):
            continue
        # A damaged file is taken too, so that its reader names the damage.
        if (kind := modality_of(path)) in (modality, "") or path == source:
            yield DicomCase(
                _case_of(path), path.name, path, folder, 2 if path == source else MAX_FOLDER_DEPTH
            )
        elif kind in KINDS and (modality, kind) != ("SR", "SEG"):
            draft.notes.append(
                Message("{path} is not read: it is a DICOM {kind}", path=path.name, kind=kind)
            )


def _in_folders(
    draft: Draft, source: Path, modality: str, *, has_other_cases: bool
) -> Iterator[DicomCase]:
    for folder in sorted(
        path for path in source.iterdir() if path.is_dir() and not is_litter(path.name)
    ):
        own = [path for path in dicom_files_in(folder) if modality_of(path) == modality]
        case = composed(folder.name).strip()
        if len(own) == 1:
            yield DicomCase(case, own[0].relative_to(source).as_posix(), own[0], folder)
        elif own:
            cause = Message(
                "it holds {count} DICOM {modality} files", count=len(own), modality=modality
            )
            fix = Message("keep one in each case's folder")
            draft.problems.append(Problem("schema", folder.name, cause, fix, case=case))
        elif not has_other_cases:
            draft.notes.append(
                Message(
                    "{folder} is no case: it holds no DICOM {modality} file",
                    folder=folder.name,
                    modality=modality,
                )
            )


def image_of(draft: Draft, case: DicomCase, frame: str, wanted: Collection[str]) -> Series | None:
    """The series that a file refers to, from `--like` or from beside it. `wanted` are its UIDs."""
    if images := Images.given(draft.reading):
        series = images.series_of(case.case, wanted)
        is_named = series is not None and any(uid in series.slice_of for uid in wanted)
        if series and frame and not is_named and series.frame_of_reference not in ("", frame):
            cause = Message("it was drawn on another scan than the one that --like gives")
            raise Unusable(cause, Message("give the images that it was drawn on"))
        return series
    files = case.files_beside()
    if case.depth < MAX_FOLDER_DEPTH:
        files = filter(modality_of, files)  # what lies around one given file may be anything
    return read_series(files, wanted, frame=frame)


def referenced_uids(dataset: Any, *sequences: str) -> set[str]:
    """The UIDs of the series and images that some of a file's sequences name."""
    names = ("SeriesInstanceUID", "ReferencedSOPInstanceUID")
    items = (item for sequence in sequences for item in dataset.get(sequence) or ())
    return {str(each.value) for item in items for each in item.iterall() if each.keyword in names}
