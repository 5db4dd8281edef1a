"""Which files of a package or a submission belong to its format. No other is ever stored."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from lesionscore.errors import Rejected
from lesionscore.formats.archives import inner_path
from lesionscore.formats.mask_names import suffix_of
from lesionscore.formats.tables import SUFFIXES
from lesionscore.inputs.contents import Contents, Package, Submission
from lesionscore.inputs.gates.sealing import CHECKLIST, SUMS
from lesionscore.inputs.layouts import competition
from lesionscore.inputs.layouts.layout_file import OWN_FILE
from lesionscore.inputs.manifests import PACKAGE_FILE, SUBMISSION_FILE
from lesionscore.inputs.tables.folders import Folder
from lesionscore.tracks.lesions import lesion_tables

READERS = "readers"
MASK_FOLDERS = ("masks", "structures")


def _tables(names: Iterable[str], stems: Collection[str]) -> set[str]:
    wanted = {stem + suffix for stem in stems for suffix in SUFFIXES}
    return {name for name in names if name.lower() in wanted}


def _masks(contents: Contents) -> set[str]:
    of_structures = (by_case.values() for by_case in contents.structures.values())
    of_rows = (rows["mask"].drop_nulls() for rows in contents.tasks.values())
    return set(contents.masks.values()).union(*of_structures, *of_rows)


def _of_reader(package: Package, prefix: str) -> set[str]:
    """A reader's files pass no gate, so they go by their names."""
    files: dict[str, Path] = {
        name.removeprefix(prefix): package.root / file.path
        for name, file in package.files.items()
        if name.startswith(prefix)
    }
    kept = _tables(files, ["cases", "lesions", *package.subtasks])
    kept |= {name for name in files if suffix_of(name) and name.lower().startswith(MASK_FOLDERS)}
    with suppress(Rejected):
        rows = Folder(files, package.manifest.encoding).cells("lesions").frame
        if "mask" in rows.columns:
            kept |= {inner_path(name) or "" for name in rows["mask"].drop_nulls()}
    return {prefix + name for name in kept}


def of_package(package: Package) -> set[str]:
    """The names of a package's own files."""
    stems = ["cases", *lesion_tables(package.track)]
    kept = {PACKAGE_FILE, CHECKLIST, SUMS} | _tables(package.files, stems) | _masks(package)
    parts = (name.split("/") for name in package.files)
    for reader in {path[1] for path in parts if path[0] == READERS and len(path) > 2}:
        kept |= _of_reader(package, f"{READERS}/{reader}/")
    return kept & package.files.keys()


def of_submission(submission: Submission, package: Package | None) -> set[str]:
    """The names of a submission's own files. A JSON file that is no case's is not among them."""
    stems = ["lesions", "cases", "duplicate_pairs", *submission.subtasks]
    kept = {SUBMISSION_FILE, OWN_FILE, competition.PAIRS_FILE, *submission.case_files}
    kept |= _tables(submission.files, stems) | _masks(submission)
    known = set(package.cases["case_id"]) if package else None
    for problem in submission.voiding:
        is_case_file = problem.file.lower().endswith(competition.CASE_FILE)
        if is_case_file or known is None or problem.case in known:
            kept.add(problem.file)
    return kept & submission.files.keys()
