"""Synthetic images for the example, so that the viewer has something to show. None is real."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from lesionscore.demo.anatomy import Blob
from lesionscore.formats.itk_volumes import write_image
from lesionscore.geometry.grid import Grid

AIR = -1000
FAR = 999.0  # the radius of a cylinder along its axis
Greys = NDArray[np.float32]
Part = tuple[Sequence[float], Sequence[float], float]  # an ellipsoid's centre, radii and grey value


@dataclass(frozen=True)
class Body:
    """How one track's images look."""

    grid: Grid
    background: float
    parts: Sequence[Part]  # later ones lie on top
    lesion: float
    texture: float
    step: float  # between two grey levels
    every: int = 1  # a large image is made for only every nth case
    detail: Callable[[Greys, Grid, np.random.Generator], None] | None = None


def _paint(values: Greys, grid: Grid, part: Part, softness: float = 0.7) -> None:
    """An ellipsoid with a soft edge. Only the voxels round it are touched."""
    centre, radii, value = part
    steps = []
    window = list[slice]()
    for axis in range(3):
        along = grid.origin[axis] + np.arange(grid.size[axis]) * grid.spacing[axis] - centre[axis]
        near = np.flatnonzero(np.abs(along) <= radii[axis] + 3 * grid.spacing[axis] * softness)
        if not len(near):
            return
        window.insert(0, slice(near[0], near[-1] + 1))
        steps.append((along[near] / radii[axis]).astype(np.float32).reshape(-1, *[1] * axis))
    depth = (1 - np.sqrt(sum(step**2 for step in steps))) * min(radii[:2]) / grid.spacing[0]
    share = (depth / (2 * softness) + 0.5).clip(0, 1)
    values[tuple(window)] += (value - values[tuple(window)]) * share


def _vessels(values: Greys, grid: Grid, random: np.random.Generator) -> None:
    """Branching from each hilum, and growing thinner."""
    branches = [
        (np.array([side * 28.0, 10, -155]), side, 3.2) for side in (-1, 1) for _ in range(14)
    ]
    while branches:
        point, side, radius = branches.pop()
        direction = random.normal(size=3) + np.array([side * 0.7, 0, 0])
        for _ in range(12):
            point = point + 2.2 * direction / np.linalg.norm(direction)
            if np.linalg.norm((point - [side * 70, 10, -160]) / [54, 88, 118]) < 1:
                _paint(values, grid, (point, [radius] * 3, -60 * (4 - radius) ** 2))
        branches += [(point, side, radius * 0.62)] * (2 if radius > 1.3 else 0)


def _ribs(values: Greys, grid: Grid, random: np.random.Generator) -> None:
    y, x = np.indices(values.shape[1:]) * grid.spacing[0]
    arcs = np.cos((y - (np.abs(x - 180) - 55) ** 2 / 220) / 31 * 2 * np.pi)
    values += 22 * (2 * arcs - 0.6).clip(0, 1) * (values < 110) * (values > 30) * (y > 35)


def _trunk(x: float, y: float, across: float, down: float) -> list[Part]:
    """Fat, muscle, a vertebra and the aorta on CT, round a centre."""
    return [
        ((x, y, 0), (across, down, FAR), -100),
        ((x, y, 0), (across - 7, down - 7, FAR), 45),
        ((x, y, 0), (across - 14, down - 14, FAR), -85),
        ((x, y + 0.68 * down, 0), (13, 12, FAR), 380),
        ((x + 6, y + 0.42 * down, 0), (7, 7, FAR), 190),
    ]


def _picture(width: int, height: int, spacing: float) -> Grid:
    return Grid((width, height, 1), (spacing, spacing, 1.0), (spacing / 2, spacing / 2, 0.0))


ABDOMEN = Grid((140, 120, 24), (1.5, 1.5, 3.0), (-45.0, -33.0, -1.5))
LIVER = [*_trunk(60, 56, 102, 86), ((52, 38, 26), (68, 46, 60), 115)]
BODIES = {
    "lung": Body(
        Grid((200, 156, 96), (1.6, 1.6, 2.5), (-159.0, -112.0, -280.0)),
        -1000,
        [
            ((0, 12, 0), (156, 120, 9 * FAR), -100),
            ((0, 12, 0), (146, 112, 9 * FAR), 40),
            *(((side * 70, 10, -160), (60, 95, 128), -850) for side in (-1, 1)),
            ((8, -30, -195), (27, 38, 40), 60),
            ((0, 78, 0), (16, 15, 9 * FAR), 350),
            ((0, -5, -60), (8, 8, 90), -980),
        ],
        lesion=10,
        texture=16,
        step=25,
        every=3,
        detail=_vessels,
    ),
    "kidney": Body(
        ABDOMEN,
        -1000,
        [
            *_trunk(60, 56, 102, 86),
            *(((x, 56, 33), (24, 44, 60), 175) for x in (24, 96)),
            *(((x, 56, 33), (9, 14, 24), -30) for x in (38, 82)),
        ],
        lesion=70,
        texture=8,
        step=9,
        every=2,
    ),
    "liver_metastases": Body(ABDOMEN, -1000, LIVER, lesion=55, texture=6, step=9, every=2),
    "masks": Body(
        Grid((110, 100, 17), (1.5, 1.5, 4.0), (-30.0, -30.0, -2.0)),
        -1000,
        _trunk(52, 44, 80, 72),
        lesion=65,
        texture=7,
        step=9,
    ),
    "aneurysm": Body(
        Grid((72, 72, 26), (0.5, 0.5, 0.6), (-4.0, -4.0, -0.6)),
        35,
        [
            *(((14, y, 7), (FAR, 1.3, 1.3), 330) for y in (9, 19)),
            ((14, 14, 7), (1.1, FAR, 1.1), 310),
        ],
        lesion=340,
        texture=7,
        step=11,
    ),
    "prostate": Body(
        Grid((112, 112, 14), (0.8, 0.8, 3.0), (-12.0, -12.0, 0.0)),
        420,
        [
            *(((x, 34, 21), (11, 40, FAR), 110) for x in (-9, 73)),
            ((32, 68, 21), (12, 9, FAR), 70),
            ((32, 32, 21), (29, 27, 22), 300),
            ((32, 47, 21), (23, 10, 15), 470),
            ((32, 30, 21), (2.5, 2.5, FAR), 520),
        ],
        lesion=140,
        texture=38,
        step=12,
    ),
    "thyroid": Body(
        Grid((128, 64, 5), (0.5, 0.5, 1.0)),
        55,
        [
            ((32, 1, 2), (FAR, 1.5, FAR), 190),
            *(((x, 17, 2), (17, 13, FAR), 135) for x in (15, 49)),
            ((32, 26, 2), (6, 11, FAR), 15),
        ],
        lesion=65,
        texture=14,
        step=17,
    ),
    "breast": Body(
        _picture(360, 460, 0.5),
        5,
        [((0, 112, 0), (168, 135, FAR), 85), ((25, 112, 0), (112, 85, FAR), 118)],
        lesion=195,
        texture=17,
        step=4,
        every=2,
    ),
    "chest_xray": Body(
        _picture(450, 450, 0.8),
        10,
        [
            ((180, 230, 0), (176, 270, FAR), 165),
            *(((x, 190, 0), (68, 160, FAR), 58) for x in (98, 262)),
            ((202, 255, 0), (58, 52, FAR), 180),
            ((180, 180, 0), (13, FAR, FAR), 205),
            *(((x, 385, 0), (85, 62, FAR), 185) for x in (98, 262)),
        ],
        lesion=150,
        texture=8,
        step=3,
        every=2,
        detail=_ribs,
    ),
}


def write_images(folder: Path, track: str, lesions_by_case: dict[str, list[Blob]]) -> None:
    """Each case's image, with its lesions in it. On the masks track, the first is the organ."""
    import SimpleITK as sitk

    body = BODIES[track]
    random = np.random.default_rng(0)
    grid = body.grid
    shape = body.grid.size[::-1]
    empty = np.full(shape, body.background, np.float32)
    for part in body.parts:
        _paint(empty, grid, part, softness=0.7 if shape[0] > 1 else 9)
    if body.detail:
        body.detail(empty, grid, random)
    texture = gaussian_filter(random.standard_normal(shape, np.float32), (0.7, 2.2, 2.2))
    # Noise in each voxel would double the files and the reports.
    grain = texture * (body.texture / texture.std())
    grain *= empty > AIR
    folder.mkdir(parents=True, exist_ok=True)
    for case, lesions in list(lesions_by_case.items())[body.every - 1 :: body.every]:
        values = empty.copy()
        for number, (centre, radii) in enumerate(lesions):
            value = 130 if track == "masks" and not number else body.lesion
            flat = [*centre[:2], 0] if shape[0] == 1 else centre
            _paint(values, grid, (flat, radii, value), softness=0.7 if shape[0] > 1 else 3)
        values += grain
        image = sitk.GetImageFromArray((values // body.step * body.step).astype(np.int16))
        image.SetSpacing(grid.spacing)
        image.SetOrigin(grid.origin)
        write_image(folder / f"{case}.mha", image, level=1)
