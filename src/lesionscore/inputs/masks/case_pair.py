"""Both sides of one case, on one grid that holds all of both (MET-14)."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lesionscore.errors import Problems, blaming
from lesionscore.geometry.headers import is_placeholder, overhang, padded, shares_a_transform
from lesionscore.geometry.mask import LabelMap
from lesionscore.inputs.masks.case_files import CaseFiles, CaseSetting
from lesionscore.inputs.masks.case_masks import CaseMasks, case_masks
from lesionscore.tracks.base import Track

Stored = Mapping[str, LabelMap]


def with_settled_headers(delivered: Stored, reference: Stored, case: str) -> dict[str, LabelMap]:
    """Each predicted map on the reference's grid, if its header says the same in other words.

    Raises `Rejected` for any other map whose axes are sheared.
    """
    settled = {}
    problems = Problems()
    grids = [labels.grid for labels in reference.values()]
    for name, labels in delivered.items():
        same = (g for g in grids if is_placeholder(labels) or shares_a_transform(labels.grid, g))
        settled[name] = labels.on_grid(next(same, labels.grid))
        with problems.gathering(), blaming(name, case):
            settled[name].grid.refuse_shear()
    problems.raise_any()
    return settled


def with_real_grids(reference: Stored, delivered: Stored) -> dict[str, LabelMap]:
    """An empty reference that was saved without a grid takes the prediction's."""
    grid = next((labels.grid for labels in delivered.values() if not is_placeholder(labels)), None)
    return {
        name: labels.on_grid(grid) if grid and is_placeholder(labels) else labels
        for name, labels in reference.items()
    }


def widened(
    track: Track, files: CaseFiles, setting: CaseSetting, reference: Stored, delivered: Stored
) -> tuple[CaseMasks, CaseSetting]:
    """The reference again, and its setting, on a grid with room for every predicted voxel.

    Tools crop a reference to its lesions. What a model predicts beyond that is a false positive.
    """
    wider = {}
    for name, labels in reference.items():
        padding = np.max(
            [overhang(predicted, labels.grid) for predicted in delivered.values()], axis=0
        )
        with blaming(next(iter(delivered)), files.case_id):
            wider[name] = padded(labels, padding)
        if name not in files.regions.values():
            x, y, z = padding[0].tolist()
            setting = replace(setting, padding=(x, y, z))
    return case_masks(track, files, setting, wider), setting
