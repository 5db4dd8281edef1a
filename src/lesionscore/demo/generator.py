"""Synthetic packages and submissions for every track, the same on any machine."""

from dataclasses import dataclass, replace
from pathlib import Path

from lesionscore.demo.anatomy import ANATOMY, Blob
from lesionscore.demo.authors import (
    CENTRES,
    MODELS,
    Dice,
    Side,
    package_folder,
    seal_synthetic,
    write_header,
)
from lesionscore.demo.cohort import LEFT_OUT, Cohort
from lesionscore.demo.diagnosis import triage_folders
from lesionscore.demo.glioma import glioma_folders
from lesionscore.demo.own_task import own_cohort
from lesionscore.demo.shapes import painted, write_map
from lesionscore.geometry.grid import Grid
from lesionscore.tracks.lesions import as_lesion_track
from lesionscore.tracks.registry import Rulebook

ORGAN_GRID = Grid((48, 48, 16), (1.5, 1.5, 4.0))


@dataclass(frozen=True)
class Example:
    """Folders in the order of the story: lung, then its corrected labels with every other track."""

    first: list[Path]
    later: list[Path]
    rejected: Path
    rules: Path  # the folder that holds the site's own tasks
    lesions: dict[str, dict[str, list[Blob]]]  # by track and case, to draw the images from


def _organs(out: Path, blobs: dict[str, list[Blob]]) -> list[Path]:
    """Track 0: an organ (1) that holds a tumour (2). Both are added to `blobs`."""
    rules = Rulebook().track("masks").rules
    dice = Dice("masks")
    cases = [f"synthetic-{number:03d}" for number in range(1, 21)]
    package = package_folder(out, rules, "v1")
    folders = {model: out / f"masks_{model.name}" for model in MODELS}
    for number, case in enumerate(cases):
        truth: list[Blob] = [([35, 35, 30], [dice.between(20, 28), dice.between(18, 26), 22])]
        tumour: Blob = ([dice.near(35, 5), dice.near(35, 5), 30], [dice.between(4, 10)] * 3)
        if dice.chance(0.8):
            truth.append(tumour)
        blobs[case] = truth
        write_map(package / "masks", case, painted(ORGAN_GRID, truth))
        for model, folder in folders.items():
            detected = truth if model.finds(dice, 0.6) else truth[:1]
            predicted = [
                ([dice.near(value, 4 * (1.1 - model.skill)) for value in centre], radii)
                for centre, radii in detected
            ]
            if not (model.careless and number == LEFT_OUT):
                write_map(folder / "masks", case, painted(ORGAN_GRID, predicted))
            write_header(folder, rules, model)
    Side(
        [
            {"case_id": case, "status": "reviewed", "centre": CENTRES[number % 3]}
            for number, case in enumerate(cases)
        ]
    ).write(package)
    seal_synthetic(package, rules, "v1")
    return [package, *folders.values()]


def generate(out: Path) -> Example:
    """Write all the example data into `out`."""
    cohorts = {
        name: Cohort(as_lesion_track(Rulebook().track(name)), anatomy)
        for name, anatomy in ANATOMY.items()
    }
    cohorts["own"] = own_cohort(out / "rules")
    lesions = {cohort.track.name: cohort.blobs() for cohort in cohorts.values()}
    lesions["masks"] = {}
    lung = cohorts.pop("lung")
    # The first labels lack two lone nodules, and misplace another.
    lone = [
        row
        for row in lung.truth.lesions
        if sum(other["case_id"] == row["case_id"] for other in lung.truth.lesions) == 1
    ]
    (x, y, z), radii = lone[8]["_blob"]
    flawed = [
        row | {"_blob": ([x, y, round(z + 20, 2)], radii)} if row is lone[8] else row
        for row in lung.truth.lesions
        if row not in lone[5:7]
    ]
    first = [
        lung.package(out, "v1", replace(lung.truth, lesions=flawed)),
        *(lung.submission(out, model) for model in MODELS),
    ]
    later = [lung.package(out, "v2", lung.truth), *_organs(out, lesions["masks"])]
    for cohort in cohorts.values():
        later += [
            cohort.package(out, "v1", cohort.truth),
            *(cohort.submission(out, model) for model in MODELS),
        ]
    later += [*glioma_folders(out), *triage_folders(out, out / "rules")]
    unreviewed = [
        row | {"status": "annotated"} if row is lone[0] else row for row in lung.truth.lesions
    ]
    return Example(
        first,
        later,
        lung.package(out, "v3", replace(lung.truth, lesions=unreviewed)),
        out / "rules",
        lesions,
    )
