"""What a trial has read, for its sender to see before anything is stored or used up."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import polars as pl

from lesionscore.errors import Rejected, Unusable
from lesionscore.execution import Runner
from lesionscore.hosting.label_changes import ChangedCase, changed_cases, lost_columns
from lesionscore.inputs.contents import NO_LESIONS, Contents, Package, Submission
from lesionscore.inputs.drafts.cases import reference_cases
from lesionscore.inputs.drafts.contents import blank_submission
from lesionscore.inputs.gates.admission import admit, named_cases
from lesionscore.inputs.gates.package import read_package
from lesionscore.inputs.manifests import UNVERSIONED, PackageManifest, is_test
from lesionscore.matching.columns import ATTRIBUTE, SHAPE, Schema, with_declared
from lesionscore.matching.outcomes import MAIN_TASK, has_region
from lesionscore.report.cases.images import images_for
from lesionscore.report.cases.lesions import lesion_listing
from lesionscore.report.cases.regions import region_listing
from lesionscore.repository.intake.trial import Trial
from lesionscore.repository.records.results import images_of
from lesionscore.scoring.steps.align import align
from lesionscore.scoring.steps.fit.slip import spread_over
from lesionscore.scoring.steps.in_order import outcomes_of
from lesionscore.tracks.base import Track
from lesionscore.tracks.lesions import LesionTrack

DRAWN_CASES = 3
DRAWN_LESIONS = 30  # of each side
LISTED_CASES = 200
PREDICTION_ROW: Schema = {"confidence": pl.Float64, "repaired": pl.Boolean, "file": pl.String}
Either = TypeVar("Either", bound=Contents)


class Drawing(msgspec.Struct, kw_only=True):
    """A few cases for the viewer. `rows` has each one's title, and its row in the listing."""

    name: str
    listing: dict[str, Any]
    images: list[Any]
    rows: list[tuple[str, str, int]]  # the case, its label if it has several, and the row
    has_reference: bool = True
    unmet: list[str] = []  # labels that both sides have, and that overlap in no drawn case


class Preview(msgspec.Struct, kw_only=True):
    """Of a team's test submission, it holds nothing that the hidden labels have a part in."""

    cases: int
    lesions: int | None = None
    paired: int | None = None
    missing: list[str] = []
    missing_count: int = 0
    invalid_count: int = 0
    departures: int = 0  # from the competition's format
    changes: list[ChangedCase] | None = None  # of a set that has labels already
    change_counts: dict[str, int] = {}
    lost_columns: list[str] = []  # of the cases table
    labels: list[str] = []  # of the drawn label maps
    drawing: Drawing | None = None


def _only(contents: Either, cases: Collection[str]) -> Either:
    def rows(table: pl.DataFrame) -> pl.DataFrame:
        return table.filter(pl.col("case_id").is_in(list(cases)))

    def files(by_case: dict[str, str]) -> dict[str, str]:
        return {case: name for case, name in by_case.items() if case in cases}

    return replace(
        contents,
        cases=rows(contents.cases),
        lesions=rows(contents.lesions),
        subtasks={name: rows(table) for name, table in contents.subtasks.items()},
        masks=files(contents.masks),
        structures={name: files(by_case) for name, by_case in contents.structures.items()},
    )


def _empty(table: pl.DataFrame, columns: Schema, other_side: pl.DataFrame) -> pl.DataFrame:
    """A side without rows. It has the class and the frame that the other side is matched by."""
    keys = {
        name: kind
        for name, kind in other_side.schema.items()
        if name == "frame" or (name.startswith(ATTRIBUTE) and kind == pl.String)
    }
    return with_declared(table, {**columns, **keys})


def _to_draw(contents: Contents) -> list[str]:
    """The cases that have something to show, from the first to the last."""
    counts = Counter(contents.lesions["case_id"])
    few = [case for case in counts if counts[case] <= DRAWN_LESIONS] or list(counts)
    with_masks = set(contents.masks).union(*contents.structures.values())
    return spread_over(sorted(few or with_masks), DRAWN_CASES)


def _drawing(
    package: Package, submission: Submission, cases: list[str], runner: Runner, images: Path | None
) -> Drawing | None:
    if not cases:
        return None
    track = package.track
    voiding = [each for each in submission.voiding if each.case in cases]
    few = replace(_only(submission, cases), voiding=voiding)
    outcomes = outcomes_of(_only(package, cases), few, runner)
    if isinstance(track, LesionTrack):
        name, listing = "lesions", lesion_listing(track, outcomes)
        rows = listing.rows.with_row_index("at").filter(task=MAIN_TASK).drop_nulls("geometry")
        rows = rows.sort(pl.col("side") != "reference", maintain_order=True)
        rows = rows.unique("case_id", keep="first").with_columns(label=pl.lit(""))
    else:
        name, listing = "regions", region_listing(track, outcomes)
        rows = listing.rows.with_row_index("at").drop_nulls("sketch")
    shown = rows.sort("case_id", "label").head(4 * DRAWN_CASES).select("case_id", "label", "at")
    blocks = images_for(images, track, outcomes.cases, [listing]).blocks if images else {}
    return Drawing(
        name=name,
        listing=listing.for_page({}),
        images=list(blocks.items()),
        rows=shown.rows(),
        unmet=_unmet_labels(outcomes.regions),
    )


def _unmet_labels(regions: pl.DataFrame) -> list[str]:
    """A swap of two labels among several leaves too high a mean for the fit check."""
    if "dice" not in regions.columns:
        return []
    both = regions.filter(has_region("reference"), has_region("prediction"))
    return sorted(both.group_by("label").agg(pl.max("dice")).filter(dice=0)["label"])


def drawn_alone(package: Package, runner: Runner, images: Path | None = None) -> Drawing | None:
    """A few cases of some labels."""
    cases = _to_draw(package)
    blank = blank_submission(package.rules, cases)
    nothing = {
        name: _empty(blank.lesions, PREDICTION_ROW, rows) for name, rows in package.tasks.items()
    }
    blank = replace(blank, lesions=nothing.pop(MAIN_TASK), subtasks=nothing)
    return _drawing(package, blank, cases, runner, images)


def _of_labels(trial: Trial, package: Package, runner: Runner) -> Preview:
    track = package.rules.track
    images = images_of(trial.root, track, package.set)
    preview = Preview(cases=len(package.cases))
    preview.drawing = drawn_alone(package, runner, images)
    if isinstance(package.track, LesionTrack):
        preview.lesions = len(package.lesions)
    elif preview.drawing:
        preview.labels = preview.drawing.listing["texts"]["label"]["values"]
    current = trial.params.package(track, package.set)
    if current and (trial.root / current.path).is_dir():
        with suppress(Rejected):
            old = read_package(trial.root / current.path, runner, trial.rulebook)
            changes = changed_cases(old, package)
            preview.lost_columns = lost_columns(old, package)
            preview.changes = changes[:LISTED_CASES]
            preview.change_counts = dict(Counter(each.change for each in changes))
    return preview


def drawn_without_labels(track: Track, submission: Submission, runner: Runner) -> Drawing | None:
    """The submission's own shapes, against a package that is made of them alone."""
    stated = submission.manifest
    cases = _to_draw(submission)
    manifest = PackageManifest(
        track=stated.track, rules=stated.rules, labels="", guideline="", split="validation"
    )
    blank = Package(
        root=submission.root,
        files=submission.files,
        cases=reference_cases(cases, None),
        lesions=_empty(NO_LESIONS, SHAPE, submission.lesions),
        subtasks={
            name: _empty(NO_LESIONS, SHAPE, rows) for name, rows in submission.subtasks.items()
        },
        name=UNVERSIONED,
        manifest=manifest,
        rules=track.rules,
    )
    drawing = None
    # Pixels cannot be drawn in mm without the set's own spacing.
    with suppress(Rejected, Unusable):
        if isinstance(track, LesionTrack):
            own = admit(_only(submission, cases), blank, first_time=False)
            drawing = _drawing(blank, own, cases, runner, None)
        else:
            masks = replace(blank, masks=submission.masks, structures=submission.structures)
            drawing = drawn_alone(_only(masks, cases), runner)
    return drawing and msgspec.structs.replace(drawing, has_reference=False)


def preview_of(trial: Trial, runner: Runner, *, is_manager: bool) -> Preview | None:
    """None if it is current already, and so was not read to its end."""
    package, submission, admitted = trial.package, trial.submission, trial.admitted
    if submission is None:
        return _of_labels(trial, package, runner) if package else None
    preview = Preview(cases=len(named_cases(submission)), departures=len(submission.departures))
    stated = submission.manifest
    track = trial.rulebook.track(stated.track, stated.rules)
    if isinstance(track, LesionTrack):
        preview.lesions = len(submission.lesions)
    if not (package and admitted) or (is_test(stated.set) and not is_manager):
        preview.drawing = drawn_without_labels(track, submission, runner)
        return preview
    cases = align(package, admitted, runner).cases
    missing = cases.filter(delivery="missing")["case_id"]
    preview.cases = len(cases)
    preview.paired = len(cases.filter(delivery="delivered"))
    preview.missing = missing.head(LISTED_CASES).to_list()
    preview.missing_count = len(missing)
    preview.invalid_count = len(cases.filter(delivery="invalid"))
    images = images_of(trial.root, stated.track, stated.set) if is_manager else None
    with_labels = set(package.lesions["case_id"]) & set(admitted.lesions["case_id"])
    drawn = _to_draw(_only(admitted, with_labels)) or _to_draw(admitted)
    preview.drawing = _drawing(package, admitted, drawn, runner, images)
    return preview
