"""The facts about a package that the acceptance suite judges, as one row."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import get_args

import msgspec
import polars as pl

from lesionscore.errors import Code, Problem, Rejected
from lesionscore.formats.files import composed, content_sha256, file_hashes, listing
from lesionscore.inputs.contents import Package
from lesionscore.inputs.gates import sealing
from lesionscore.inputs.manifests import NAME, PACKAGE_FILE, is_test, read_fields, set_of
from lesionscore.matching.columns import STRATUM
from lesionscore.repository.storage.clone import Clone
from lesionscore.repository.storage.entries import PackageFigures, PackagePushed
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.storage.notes import HiddenNotes
from lesionscore.repository.storage.params import CurrentPackage
from lesionscore.tracks.registry import Rulebook

COMPARABLE_FROM_LESIONS = 20
CENTRE_COLUMNS = [STRATUM + name for name in ("centre", "center", "site", "hospital")]
ABSENT = "absent"
Row = dict[str, str | float]


class Facts(msgspec.Struct, kw_only=True):
    """What a package states about itself in each place, and what its files really are."""

    package: str = ABSENT
    set: str = ABSENT
    track: str = ABSENT  # this and the next two are the manifest's
    rules: str = ABSENT
    labels: str = ABSENT
    guideline: str = ABSENT
    name_track: str = ABSENT
    name_rules: str = ABSENT
    name_labels: str = ABSENT
    checklist_track: str = ABSENT
    checklist_rules: str = ABSENT
    checklist_rules_sha256: str = ABSENT
    rules_sha256: str = ABSENT
    has_checklist: bool = False
    sealed_sha256: str = ABSENT
    content_sha256: str = ABSENT


def facts_of(folder: Path, rulebook: Rulebook) -> Facts:
    """As much as can be read. No gate has to pass first."""
    facts = Facts(package=composed(folder.name))
    if name := NAME.fullmatch(facts.package):
        facts.name_track = name["track"]
        facts.name_rules = name["rules"]
        facts.name_labels = name["labels"]
    with suppress(Rejected):
        stated = read_fields(folder / PACKAGE_FILE)
        for key in ("track", "rules", "labels", "guideline"):
            setattr(facts, key, str(stated.get(key, ABSENT)))
        facts.set = set_of(facts.package, str(stated.get("split", ABSENT)))
        facts.rules_sha256 = rulebook.track(facts.track, facts.rules).rules.sha256
    with suppress(Rejected):
        files = listing(folder)
        hashes = file_hashes({name: files[name] for name in files if name != sealing.SUMS})
        facts.content_sha256 = content_sha256(hashes)
        if sealing.SUMS in files:
            facts.sealed_sha256 = content_sha256(sealing.sealed_hashes(files[sealing.SUMS]))
        facts.has_checklist = sealing.CHECKLIST in files
        if facts.has_checklist:
            versions = (
                text or ABSENT for text in sealing.stated_versions(files[sealing.CHECKLIST])
            )
            facts.checklist_track, facts.checklist_rules, facts.checklist_rules_sha256 = versions
    return facts


def cases_sha256(cases: Iterable[str]) -> str:
    """The hash of a list of cases, in any order."""
    return hashlib.sha256("\n".join(sorted(cases)).encode()).hexdigest()


def figures_of(package: Package) -> PackageFigures:
    """What the ledger keeps of a package, to compare its next version with."""
    lesions = package.lesions.filter(~pl.col("ignore"))
    cases = package.cases
    box = (pl.col("x_max") - pl.col("x_min")) * (pl.col("y_max") - pl.col("y_min"))
    box *= (pl.col("z_max") - pl.col("z_min")).fill_null(1)
    size = lesions.select(pl.coalesce("diameter_mm", "size", box).median()).item()
    centre = next(
        (cases[name] for name in CENTRE_COLUMNS if name in cases.columns),
        cases["case_id"].is_null(),
    )
    return PackageFigures(
        cases=len(cases),
        patients=cases.select(pl.coalesce("patient_id", "case_id").n_unique()).item(),
        lesions=len(lesions),
        median_size=round(size or 0.0, 3),
        centres=centre.n_unique(),
        smallest_centre=min(centre.unique_counts()),
        cases_sha256=cases_sha256(cases["case_id"]),
    )


def previous_version(ledger: Ledger, entry: CurrentPackage) -> PackagePushed | None:
    """The version that stood before this one was first pushed."""
    standing = {pushed.name for pushed in ledger.standing_packages(set=entry.set)}
    before = None
    for pushed in ledger.find(PackagePushed, track=entry.track, set=entry.set):
        if pushed.name == entry.name:
            break
        if pushed.name in standing:
            before = pushed
    return before


def keep_hidden_figures(clone: Clone, sha256: str, figures: PackageFigures) -> None:
    """Those of test labels stay out of the ledger, which every team reads."""
    HiddenNotes(clone).write(f"figures-{sha256}", msgspec.json.encode(figures))


def with_hidden_figures(clone: Clone, pushed: PackagePushed | None) -> PackagePushed | None:
    """A push, with all that `keep_hidden_figures` kept of it."""
    if not (pushed and is_test(pushed.set) and clone.holds_test_labels):
        return pushed
    if kept := HiddenNotes(clone).read(f"figures-{pushed.sha256}"):
        return msgspec.structs.replace(
            pushed, figures=msgspec.json.decode(kept, type=PackageFigures)
        )
    return pushed


def row_of(
    facts: Facts,
    figures: PackageFigures | None,
    problems: Sequence[Problem],
    previous: PackagePushed | None,
) -> Row:
    """A package's row: its facts, its problems, its figures, and how they changed.

    `figures` is None for a package that the gates could not read.
    """
    row: Row = msgspec.structs.asdict(facts) | {"readable": figures is not None}
    row |= {code: sum(problem.code == code for problem in problems) for code in get_args(Code)}
    now = figures or PackageFigures()
    before = previous.figures if previous and figures else now
    row |= msgspec.structs.asdict(now)
    del row["cases_sha256"]
    ratios = {"cases_ratio": "cases", "lesions_ratio": "lesions", "size_ratio": "median_size"}
    for name, key in ratios.items():
        row[name] = getattr(now, key) / getattr(before, key) if getattr(before, key) else 1.0
    has_same_cases = before is not now and before.cases_sha256 == now.cases_sha256
    return row | {"comparable": has_same_cases and before.lesions >= COMPARABLE_FROM_LESIONS}
