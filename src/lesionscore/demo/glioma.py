"""The example's glioma track. The models' submissions are in our own format."""

from dataclasses import replace
from pathlib import Path

from lesionscore.demo.anatomy import Blob
from lesionscore.demo.authors import (
    CENTRES,
    MODELS,
    Dice,
    Row,
    Side,
    package_folder,
    seal_synthetic,
    true_value,
    write_header,
)
from lesionscore.demo.shapes import painted, write_map
from lesionscore.geometry.grid import Grid
from lesionscore.tracks.registry import Rulebook

CASES = 40
GRIDS = {"core": Grid((40, 40, 20), (2.0, 2.0, 3.0)), "flair": Grid((32, 32, 12), (2.5, 2.5, 5.0))}
GROWTH = {"core": 1.0, "flair": 1.6}
LEFT_OUT = 7


def _write_masks(folder: Path, case: str, tumour: Blob) -> None:
    centre, radii = tumour
    for name, grid in GRIDS.items():
        blob: Blob = (centre, [round(radius * GROWTH[name], 2) for radius in radii])
        write_map(folder / "structures" / name, case, painted(grid, [blob]))


def glioma_folders(out: Path) -> list[Path]:
    """Write its package, and each model's submission."""
    rules = Rulebook().track("glioma").rules
    dice = Dice("glioma")
    package = package_folder(out, rules, "v1")
    truth = Side()
    folders = {model: (out / f"glioma_{model.name}", Side()) for model in MODELS}
    for number in range(CASES):
        case = f"synthetic-{number + 1:03d}"
        labels: Row = {"tumour": number % 4 > 0}
        tumour: Blob = ([dice.near(40, 4), dice.near(40, 4), 28], [dice.between(8, 13)] * 3)
        if labels["tumour"]:
            labels = {
                name: true_value(dice, each) for name, each in rules.findings.items()
            } | labels
            _write_masks(package, case, tumour)
        truth.cases.append(
            {"case_id": case, "status": "reviewed", "centre": CENTRES[number % 3], **labels}
        )
        for model, (folder, side) in folders.items():
            if model.careless and number == LEFT_OUT:
                continue
            answers = {
                name: model.answer(dice, rules.findings[name], labels[name]) for name in labels
            }
            side.cases.append({"case_id": case, **answers})
            if labels["tumour"]:
                centre = [dice.near(value, 6 * (1.1 - model.skill)) for value in tumour[0]]
                _write_masks(folder, case, (centre, tumour[1]))
    truth.write(package)
    seal_synthetic(package, rules, "v1")
    for model, (folder, side) in folders.items():
        side.write(folder)
        write_header(folder, rules, replace(model, threshold=None))
    return [package, *(folder for folder, _ in folders.values())]
