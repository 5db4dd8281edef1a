"""FIT-1 to FIT-3: how much of the reference is found, and whether a usual mistake is the cause."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import polars as pl

from lesionscore.execution import Runner
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.masks.case_files import MaskIndex, case_settings
from lesionscore.inputs.masks.label_names import label_titles, paired_by_name, structures_of
from lesionscore.matching.outcomes import Outcomes, has_region
from lesionscore.messages import Message
from lesionscore.scoring.results.scores import Scores
from lesionscore.scoring.steps.fit.classes import misnamed
from lesionscore.scoring.steps.fit.numberings import Numbers
from lesionscore.scoring.steps.fit.positions import misplaced
from lesionscore.scoring.steps.fit.scores import reversed_scores
from lesionscore.scoring.steps.fit.slip import SUSPECT_BELOW, Slip, spread_over
from lesionscore.scoring.steps.fit.spaces import other_space
from lesionscore.tracks.lesions import LesionTrack
from lesionscore.tracks.regions import RegionTrack

if TYPE_CHECKING:
    from lesionscore.scoring.steps.fit.masks import SampledCase

FLAG = "does_not_fit"
SAMPLE_CASES = 8
SAMPLE_CASES_FOR_NAMES = 3
WAS_SENT = pl.col("delivery") != "missing"


@dataclass(frozen=True)
class Fit:
    """`share` is that of the lesions found or, for label maps, the mean Dice."""

    share: float | None = None
    slip: Slip | None = None

    def refuse_slip(self, file: str) -> None:
        """FIT-2."""
        if self.slip:
            raise self.slip.refusal(file)

    def flag(self, scores: Scores) -> None:
        """FIT-3."""
        if self.slip:
            scores.flags.append(FLAG)

    @property
    def notes(self) -> list[str]:
        """For a result that is scored in spite of its slip."""
        if self.slip is None:
            return []
        return [Message("They are scored as given, though {cause}.", cause=self.slip.cause)]


def fit_of(package: Package, submission: Submission, outcomes: Outcomes, runner: Runner) -> Fit:
    """Missing cases are left aside. Nothing is tried unless little of the rest is found."""
    track = package.track
    sent = outcomes.cases.filter("real", WAS_SENT)
    if isinstance(track, RegionTrack):
        return _of_regions(package, submission, outcomes, sent, runner)
    if not isinstance(track, LesionTrack):
        return Fit(slip=reversed_scores(track.calls(outcomes)))
    main = outcomes.main
    total = int(main.lesions.select(WAS_SENT.sum()).item())
    if not total:
        return Fit()
    share = int(main.gains["tp"].sum()) / total
    marks = submission.lesions
    named, numbers = track.class_attribute, Numbers(package.class_ids, submission.written_classes)
    if marks.is_empty():
        return Fit(share)
    if share >= SUSPECT_BELOW:
        if named and numbers.may_be_misread():
            return Fit(share, misnamed(main, named, total, numbers, finds_little=False))
        return Fit(share)

    slip = misnamed(main, named, total, numbers) if named else None
    if not slip and (marks["geometry"] != "mask").any():
        slip = slip_in_rows(track, sent, package.lesions, marks)
    if not slip and (marks["geometry"] == "mask").any():
        from lesionscore.scoring.steps.fit.masks import misdrawn

        cases = sorted(set(main.lesions.filter(WAS_SENT, geometry="mask")["case_id"]))
        lesions_only = replace(
            package, lesions=package.lesions.filter(~pl.col("ignore")), structures={}
        )
        sample = spread_over(cases, SAMPLE_CASES)
        slip = misdrawn(_read(lesions_only, replace(submission, structures={}), sample, runner))
    return Fit(share, slip)


def slip_in_rows(
    track: LesionTrack, cases: pl.DataFrame, reference: pl.DataFrame, marks: pl.DataFrame
) -> Slip | None:
    """Of points, boxes or polygons that find little."""
    # Against a known grid, the trial says more than the ranges do.
    found = misplaced(track, cases, reference, marks)
    return found if found and found.option else other_space(reference, marks) or found


def _of_regions(
    package: Package, submission: Submission, outcomes: Outcomes, sent: pl.DataFrame, runner: Runner
) -> Fit:
    regions = outcomes.regions.join(sent.select("case", "case_id"), "case")
    annotated = regions.filter(has_region("reference"))
    if annotated.is_empty() or "dice" not in annotated.columns:
        return Fit()
    share = float(annotated.select(pl.col("dice").fill_null(0).mean()).item())
    predicted = set(regions.filter(has_region("prediction"))["label"])
    unpredicted = {name for name in set(annotated["label"]) - predicted if not name.isdecimal()}
    if share >= SUSPECT_BELOW and not unpredicted:
        return Fit(share)

    titles = label_titles(package, submission)
    package, submission = paired_by_name(package, submission)
    unknown = (set(structures_of(submission)) - set(structures_of(package))) | (
        predicted - set(annotated["label"])
    )
    slip = None
    if unpredicted and unknown:
        from lesionscore.scoring.steps.fit.masks import named_apart

        cases = sorted(set(annotated.filter(pl.col("label").is_in(list(unpredicted)))["case_id"]))
        sample = _read(
            package, submission, spread_over(cases, SAMPLE_CASES_FOR_NAMES), runner, titles
        )
        slip = named_apart(sample, unknown, unpredicted)
    if not slip and share < SUSPECT_BELOW:
        from lesionscore.scoring.steps.fit.masks import misdrawn

        cases = spread_over(sorted(set(annotated["case_id"])), SAMPLE_CASES)
        sample = _read(package, submission, cases, runner, titles)
        scored = set(annotated["label"])
        # A challenge's regions are no labels. Otherwise, only the chosen labels count.
        if any(scored & case.reference.keys() for case in sample):
            for case in sample:
                case.reference = {
                    name: case.reference[name] for name in case.reference if name in scored
                }
        slip = misdrawn(sample)
    return Fit(share, slip)


def _read(
    package: Package,
    submission: Submission,
    cases: Collection[str],
    runner: Runner,
    titles: dict[str, str] | None = None,
) -> "list[SampledCase]":
    from lesionscore.scoring.steps.fit.masks import SampledCase, masks_of

    indices = [MaskIndex(side, package.track) for side in (package, submission)]
    sampled = package.cases.filter(pl.col("case_id").is_in(list(cases))).sort("case_id")
    found = []
    for case, setting in case_settings(sampled, package.manifest):
        sides = [masks_of(index.of(case).with_decoded(runner), setting) for index in indices]
        reference, predicted = (
            {(titles or {}).get(name, name): side[name] for name in side} for side in sides
        )
        found.append(SampledCase(reference, predicted, by_name=titles is not None))
    return found
