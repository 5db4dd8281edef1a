"""The readers before arbitration, against each other, with the track's own matching."""

from dataclasses import replace
from itertools import permutations
from typing import Any

import numpy as np
import polars as pl

from lesionscore.errors import refusal
from lesionscore.execution import Runner
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.folders import Folder
from lesionscore.inputs.manifests import SubmissionManifest
from lesionscore.inputs.package import read_reader
from lesionscore.matching.outcomes import Outcomes, cases_of
from lesionscore.matching.penalties import columns_of
from lesionscore.metrics.attributes import KAPPA
from lesionscore.metrics.bootstrap import RESAMPLES, evaluate
from lesionscore.metrics.classification import quadratic_kappa
from lesionscore.metrics.detection import outcome_counts
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.summaries import mean
from lesionscore.scoring.estimate import all_metrics, patients
from lesionscore.scoring.steps import outcomes_of
from lesionscore.tracks.registry import track_for

SHOWN = (
    "f1",
    "matched_iou",
    "matched_dice",
    "matched_hd95_mm",
    "gland_dice",
    "gland_hd95_mm",
    "peripheral_zone_dice",
    "peripheral_zone_hd95_mm",
    "bone_f1",
)


def agreement(package: Package, runner: Runner, resamples: int = RESAMPLES) -> list[dict[str, Any]]:
    """Both ways round for each two readers, since the first one's sizes set the limits."""
    names = sorted(
        {
            name.split("/")[1]
            for name in package.files
            if name.startswith("readers/") and name.count("/") > 1
        }
    )
    if len(names) < 2:
        raise refusal(
            package.name,
            f"it has {len(names)} readers",
            "put each reader's lesions and masks in readers/<name>/",
        )
    readers, rows = (
        {name: _cases_read(package, read_reader(package, name, runner)) for name in names},
        [],
    )
    for (first_name, first), (second_name, second) in permutations(readers.items(), 2):
        both = first.cases.filter(pl.col("case_id").is_in(second.cases["case_id"].implode()))
        if len(both):
            outcomes = outcomes_of(replace(first, cases=both), _as_submission(second), runner)
            if problem := next(iter(outcomes.cases["problem"].drop_nulls()), None):
                raise refusal(
                    f"readers/{second_name}",
                    problem.partition(". Fix: ")[0],
                    "correct that reader's mask",
                )
            rows.append(
                {
                    "first": first_name,
                    "second": second_name,
                    **_figures(first, second, outcomes, resamples),
                }
            )
    return rows


def _cases_read(package: Package, reader: Package) -> Package:
    """A reader with a cases table read only those cases."""
    cells = Folder(
        {file: package.root / path for file, (path, _) in reader.files.items()},
        package.manifest.encoding,
    ).cells("cases")
    return (
        replace(
            reader,
            cases=reader.cases.filter(pl.col("case_id").is_in(cells.ids("case_id").implode())),
        )
        if len(cells.frame)
        else reader
    )


def _as_submission(reader: Package) -> Submission:
    kept = [
        "row",
        "case_id",
        "lesion_id",
        "geometry",
        "x",
        "y",
        "z",
        "x_min",
        "y_min",
        "x_max",
        "y_max",
        "polygon",
        "label",
        "mask",
    ]
    track = track_for(reader.rules)

    def marks(rows: pl.DataFrame, compared: tuple[str, ...]) -> pl.DataFrame:
        named = [
            name
            for name, field in reader.rules.attributes.items()
            if field.kind == "name" and name in rows.columns
        ]
        return rows.filter(~pl.col("ignore")).select(
            *kept, *{*compared, *named}, confidence=pl.lit(1.0), repaired=pl.lit(False)
        )

    nothing = pl.lit(None, pl.Float64)
    return Submission(
        root=reader.root,
        files=reader.files,
        manifest=SubmissionManifest(
            track=track.name, rules=reader.rules.version, team="reader", model="reader"
        ),
        cases=reader.cases.select("case_id", not_human=nothing, stitched=nothing),
        lesions=marks(reader.lesions, track.compared),
        bone=marks(reader.bone, track.bone.compared if track.bone else ()),
        duplicates=pl.DataFrame(
            schema={"case_id": pl.String, "duplicate_of": pl.String, "probability": pl.Float64}
        ),
        masks=reader.masks,
        structures=reader.structures,
        voiding=[],
        notes=[],
        by_reader=True,
    )


def _figures(first: Package, second: Package, outcomes: Outcomes, resamples: int) -> dict[str, Any]:
    track = track_for(first.rules)
    available = all_metrics(track, outcomes)
    metrics = [
        metric
        for name, metric in available.items()
        if name in SHOWN or (name.startswith("label_") and name.endswith(("_dice", "_hd95_mm")))
    ]
    found = outcomes.main.found
    theirs = (
        outcomes.main.predictions.gather(found["partner"])
        .select("row")
        .join(second.lesions, "row", maintain_order="left")
    )
    for name, attribute in first.rules.delivered.items():
        columns = columns_of(name, attribute, predicted=False)
        if attribute.kind in ("measurement", "keypoint") or columns[0] not in set(
            found.columns
        ) & set(theirs.columns):
            continue
        both = found[columns[0]].is_not_null() & theirs[columns[0]].is_not_null()
        case, answers = (
            cases_of(found.filter(both)),
            [rows.filter(both).select(columns) for rows in (found, theirs)],
        )
        metrics.append(
            Metric(
                f"{name}_agreement",
                mean(case, (answers[0].to_numpy() == answers[1].to_numpy()).all(axis=1)),
                case,
                "agreement",
            )
        )
        if attribute.kind in ("grade", "binary"):
            scale: list[Any] = [*attribute.classes] if attribute.classes else [False, True]
            grades = (
                np.array([scale.index(value) for value in own[name]], np.int64) for own in answers
            )
            metrics.append(
                Metric(
                    f"{name}_kappa",
                    quadratic_kappa(case, *grades),
                    case,
                    "MET-9",
                    KAPPA,
                    "both gave one grade only",
                )
            )
    tally = outcome_counts(outcomes.main)
    counts = (
        {"both": tally["tp"], "only_first": tally["fn"], "only_second": tally["fp"]}
        if track.has_lesions
        else {}
    )
    return {
        "counts": {"cases": len(outcomes.real_cases), **counts},
        "metrics": evaluate(metrics, patients(outcomes), resamples),
    }
