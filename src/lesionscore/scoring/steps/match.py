"""The `match` step: an outcome for every lesion and prediction. It sees tables, and no voxel."""

import numpy as np
import polars as pl

from lesionscore.inputs.contents import Package, Submission, with_shapes
from lesionscore.inputs.manifests import SubmissionManifest
from lesionscore.matching import columns
from lesionscore.matching.candidates import build_scene
from lesionscore.matching.duplicates import once_each, within_the_cap
from lesionscore.matching.engine import match_scene
from lesionscore.matching.outcomes import Matched, Outcomes, cases_of
from lesionscore.rules.model import Rules
from lesionscore.scoring.steps.align import Aligned, is_real
from lesionscore.tracks.lesions import LesionTrack


def match(package: Package, submission: Submission, aligned: Aligned) -> Outcomes:
    """Match every task of the track, at the submission's threshold."""
    track = package.track
    threshold = submission.manifest.threshold
    cases = _cases(package, submission, aligned)
    most = track.rules.shared.most_pairs_per_case
    duplicates, dropped = within_the_cap(_duplicates(submission, cases), most)
    cases = cases.with_columns(dropped_pairs=np.bincount(cases_of(dropped), minlength=len(cases)))
    if not isinstance(track, LesionTrack):
        return Outcomes(
            _with_calls(track.with_scored_truths(cases), track.rules, submission.manifest),
            duplicates=duplicates,
            threshold=threshold if track.rules.findings else None,
        )
    real = cases.filter("real")
    is_valid = pl.col("case_id").is_in(real.filter(delivery="delivered")["case_id"].implode())

    def matched(task: LesionTrack, reference: pl.DataFrame, predictions: pl.DataFrame) -> Matched:
        scene = build_scene(task, real, reference, predictions.filter(is_valid), aligned.overlaps)
        return match_scene(task, scene, threshold)

    subtasks = {}
    for name, task in track.subtasks.items():
        sides = package.subtasks[name], submission.subtasks[name]
        subtasks[name] = matched(
            task, *(columns.with_declared(rows, columns.SHAPE) for rows in sides)
        )
    return Outcomes(
        cases,
        matched(track, package.lesions, with_shapes(submission.lesions, aligned.shapes)),
        subtasks,
        duplicates=duplicates,
        unscored=_unscored(package, submission, cases),
        threshold=threshold,
    )


def _cases(package: Package, submission: Submission, aligned: Aligned) -> pl.DataFrame:
    of_findings = pl.selectors.starts_with(columns.SCORE, columns.CALL)
    answers = columns.with_declared(submission.cases, columns.CASE_ANSWERS)
    answers = answers.select("case_id", *columns.CASE_ANSWERS, of_findings)
    cases = (
        package.cases.join(aligned.cases, "case_id")
        .join(answers, "case_id", "left")
        .sort("case_id")
    )
    cases = columns.with_declared(cases, columns.REFERENCE_CASE)
    copied_from = dict(
        cases.drop_nulls("duplicate_of").select("case_id", "duplicate_of").iter_rows()
    )
    originals = {case: _original(case, copied_from) for case in copied_from}
    return cases.with_columns(
        pl.when(pl.col("delivery") != "invalid").then(pl.col(answers.columns[1:])),
        case=pl.int_range(pl.len()),
        real=is_real(package.track),
        original=pl.col("case_id").replace(originals),
        threshold=pl.lit(None, pl.Float64),
    ).drop("row", "status", strict=False)


def _with_calls(cases: pl.DataFrame, rules: Rules, manifest: SubmissionManifest) -> pl.DataFrame:
    """DIAG-2: a binary finding is called from its threshold. Only probabilities have a default."""
    calls = {}
    for name, finding in rules.findings.items():
        if finding.kind != "binary" or columns.SCORE + name not in cases.columns:
            continue
        score = cases[columns.SCORE + name]
        cut = manifest.thresholds.get(name, manifest.threshold)
        if cut is None and score.is_between(0, 1).all():
            cut = rules.shared.binary_cut
        if cut is not None:
            calls[columns.CALL + name] = (score >= cut).cast(pl.Float64)
    return cases.with_columns(**calls)


def _original(case: str, copied_from: dict[str, str]) -> str:
    """The case at the end of a chain of copies."""
    chain = [case]
    while (earlier := copied_from.get(chain[-1])) and earlier not in chain:
        chain.append(earlier)
    # Two images may each be marked as the copy of the other.
    return min(chain[chain.index(earlier) :]) if earlier else chain[-1]


def _duplicates(submission: Submission, cases: pl.DataFrame) -> pl.DataFrame:
    """TOT-3: unordered pairs, each at its highest probability."""
    numbers = cases.filter(pl.col("delivery") != "invalid").select("case_id", "case")
    pairs = submission.duplicates.join(numbers, "case_id")
    pairs = pairs.join(numbers, left_on="duplicate_of", right_on="case_id")
    ends = "case", "case_right"
    pairs = pairs.select("probability", case=pl.min_horizontal(ends), other=pl.max_horizontal(ends))
    return once_each(pairs)


def _unscored(package: Package, submission: Submission, cases: pl.DataFrame) -> pl.DataFrame:
    """The rows of forged cases, and the predictions of invalid ones."""
    forged = pl.when(~pl.col("real")).then(pl.lit("forged"))
    discarded = pl.when(pl.col("delivery") == "invalid").then(pl.lit("discarded"))
    sides = (
        ("reference", package, forged),
        ("prediction", submission, pl.coalesce(forged, discarded)),
    )
    parts = []
    for side, contents, reason in sides:
        reasons = cases.select("case_id", reason=reason).drop_nulls()
        for task, table in contents.tasks.items():
            rows = table.select("case_id", "lesion_id").join(reasons, "case_id")
            rows = rows.with_columns(side=pl.lit(side), task=pl.lit(task))
            parts.append(rows.sort("case_id", "lesion_id"))
    return pl.concat(parts)
