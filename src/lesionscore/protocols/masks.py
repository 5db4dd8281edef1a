"""Two folders of label maps, paired by file name."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from lesionscore.errors import Problem, Problems, WrongUsage, refusal
from lesionscore.execution import Runner
from lesionscore.formats.mask_names import masks_in, passed_over
from lesionscore.metrics.bootstrap import RESAMPLES
from lesionscore.metrics.regions import empty_counts, label_metrics, region_table
from lesionscore.protocols.loose import loose_result
from lesionscore.protocols.mask_pair import MaskOptions, score_files
from lesionscore.scoring.align import GRID_NOTES
from lesionscore.scoring.estimate import grid_counts, grid_summary
from lesionscore.scoring.explanation import cases_table
from lesionscore.scoring.result import Result

HIT_RULE = "Each label is compared with the same label, voxel by voxel. A total miss scores Dice 0 and the image's diagonal."


def paired(references: dict[str, Path], predictions: dict[str, Path], folder: Path) -> list[str]:
    """Notes that name the files without a partner. Having no pair at all is a mistake, not a score."""
    if predictions and not references.keys() & predictions.keys():
        cause = (
            f"no file has a reference's name (it has {next(iter(predictions))!r}; "
            f"a reference is {next(iter(references))!r})"
        )
        raise refusal(
            folder, cause, "give each pair one name, apart from the extension", code="unknown_case"
        )
    return [
        *(
            f"{path.name} has no prediction, and counts as missed"
            for case, path in references.items()
            if case not in predictions
        ),
        *(
            f"{path.name} has no reference, and is not scored"
            for case, path in predictions.items()
            if case not in references
        ),
    ]


def score_mask_folders(
    reference: Path,
    prediction: Path,
    options: MaskOptions,
    runner: Runner,
    resamples: int = RESAMPLES,
) -> Result:
    if options.threshold is not None and set(options.labels).union(*options.groups.values()) - {1}:
        raise WrongUsage(
            "A threshold joins all labels into label 1. Leave it out, or the labels and groups."
        )
    references, predictions = masks_in(reference), masks_in(prediction, required=False)
    notes = (
        paired(references, predictions, prediction)
        + passed_over(reference)
        + passed_over(prediction)
    )
    tasks = ((case, path, predictions.get(case), options) for case, path in references.items())
    pairs = list(runner.map(score_files, tasks, len(references), "Scoring masks"))
    Problems(problem for pair in pairs for problem in pair.unreadable).raise_any()
    schema = dict.fromkeys(("case_id", "delivery", "problem"), pl.String) | GRID_NOTES
    cases = pl.DataFrame([pair.case for pair in pairs], schema).with_columns(
        case=pl.int_range(pl.len())
    )
    if cases["unit"].n_unique() > 1:
        cause = "it has no spacing but other masks have, so pixels would be averaged with mm"
        Problems(
            Problem("schema", references[case].name, cause, "give --spacing", case=case)
            for case in cases.filter(unit="px")["case_id"]
        ).raise_any()
    regions = region_table(
        {case: pair.rows for case, pair in enumerate(pairs)},
        [*map(str, options.labels), *options.groups],
    )
    grid = grid_summary(cases)
    if {"reference", "prediction"} <= set(regions["empty"]) and regions["empty"].null_count() == 0:
        notes.append(
            "The two sides never use the same label. If they mean the same, join them with --group or --threshold."
        )
    counts = {
        "cases": len(cases),
        **{
            f"{state}_cases": int((cases["delivery"] == state).sum())
            for state in ("missing", "invalid")
        },
        "predictions_without_reference": len(predictions.keys() - references.keys()),
        **empty_counts(regions),
        **grid_counts(cases),
    }
    result = loose_result(
        "masks",
        [reference, prediction],
        HIT_RULE,
        counts,
        label_metrics(regions, grid["unit"]),
        len(cases),
        resamples,
        {"cases": cases_table(cases, regions)},
        [*cases["problem"].drop_nulls(), *notes],
        groups={name: list(labels) for name, labels in options.groups.items()},
        threshold=options.threshold,
        nsd_tolerance=options.tolerance,
        common_spacing=options.common_spacing,
    )
    mixed = ["mixed_spacings"] if grid["spacing"] == "mixed" else []
    return replace(
        result, scores=result.scores | {"grid": grid, "flags": result.scores["flags"] + mixed}
    )
