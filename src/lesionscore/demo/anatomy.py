"""The lesions of each track: where they lie, how large they are, and their attributes."""

from collections.abc import Callable
from dataclasses import dataclass, field

from lesionscore.demo.authors import Dice, Row
from lesionscore.geometry.grid import Grid

Blob = tuple[list[float], list[float]]  # a centre and radii, in mm


@dataclass(frozen=True)
class Anatomy:
    """How a track's synthetic cases look: their number, and their lesions' sites and sizes."""

    cases: int
    sites: list[list[float]]  # far enough apart that lesions never touch
    diameters: tuple[float, float]
    lesions: tuple[int, ...]  # how many a case has, drawn evenly
    describe: Callable[[Dice, float, list[float]], Row] = lambda dice, diameter, centre: {}
    grid: Grid | None = None
    false_marks: float = 1.0  # per case, for a model of no skill
    frames: list[int] = field(default_factory=list)


def _nodule(dice: Dice, diameter: float, centre: list[float]) -> Row:
    malignant = dice.chance(0.2 + diameter / 30)
    size_classes = ("MicroNodule", "SmallNodule", "Nodule", "Mass")
    bounds_reached = sum(diameter >= bound for bound in (5, 10, 30))
    row: Row = {"malignant": malignant, "size_class": size_classes[bounds_reached]}
    if malignant:
        row["t_stage"] = str(1 + sum(diameter > bound for bound in (12, 22, 32)))
    else:
        row |= {"pathology": None, "t_stage": None}
    return row


def _renal_mass(dice: Dice, diameter: float, centre: list[float]) -> Row:
    malignant = dice.chance(0.3 + diameter / 80)
    return {
        "malignant": malignant,
        **({} if malignant else dict.fromkeys(("subtype", "t_stage", "features"))),
    }


def _aneurysm(dice: Dice, diameter: float, centre: list[float]) -> Row:
    if not dice.chance(0.75):
        return {
            "shape": dice.choice(["fusiform", "irregular"]),
            **dict.fromkeys(("neck_width_mm", "height_mm", "neck", "dome")),
        }
    neck, dome = ([*centre[:2], round(centre[2] + side * diameter / 2, 2)] for side in (-1, 1))
    return {
        "shape": "saccular",
        "neck_width_mm": round(diameter * dice.between(0.5, 0.8), 1),
        "height_mm": diameter,
        "neck": neck,
        "dome": dome,
    }


def _breast_finding(dice: Dice, diameter: float, centre: list[float]) -> Row:
    kind = (
        "calcification"
        if diameter < 11
        else dice.common(["mass", "asymmetry", "architectural_distortion"])
    )
    kind_of_attribute = {
        "margin": "mass",
        "calcification_morphology": "calcification",
        "calcification_distribution": "calcification",
    }
    return {
        "kind": kind,
        **{name: None for name, owner in kind_of_attribute.items() if owner != kind},
    }


def _chest_finding(dice: Dice, diameter: float, centre: list[float]) -> Row:
    large = [
        "Mass",
        "PleuralEffusion",
        "Consolidation",
        "Fibrosis",
        "Cardiomegaly",
        "Atelectasis",
        "Edema",
    ]
    finding = dice.common(["Nodule", "Calcification"] if diameter < 18 else large)
    grade = {} if finding == "PleuralEffusion" else {"effusion_grade": None}
    return {"finding": finding, "max_diameter_mm": diameter if finding == "Mass" else None, **grade}


def _lattice(
    xs: tuple[float, ...], ys: tuple[float, ...], zs: tuple[float, ...]
) -> list[list[float]]:
    return [[x, y, z] for x in xs for y in ys for z in zs]


ANATOMY = {
    "lung": Anatomy(
        90,
        _lattice((-90, -45, 45, 90), (-40, 10, 60), (-220, -160, -100)),
        (3.5, 36),
        (0, 1, 1, 2, 2, 3),
        _nodule,
        false_marks=7,
    ),
    "kidney": Anatomy(
        30,
        _lattice((30, 90), (28, 84), (33,)),
        (9, 40),
        (0, 1, 1, 1, 2),
        _renal_mass,
        Grid((60, 56, 22), (2.0, 2.0, 3.0)),
    ),
    "aneurysm": Anatomy(
        30,
        _lattice((7, 21), (7, 21), (7,)),
        (2.2, 8),
        (0, 1, 1, 1, 2),
        _aneurysm,
        Grid((56, 56, 24), (0.5, 0.5, 0.6)),
    ),
    "prostate": Anatomy(
        30,
        _lattice((18, 46), (18, 46), (21,)),
        (8, 19),
        (0, 1, 1, 1, 2),
        grid=Grid((64, 64, 14), (1.0, 1.0, 3.0)),
    ),
    "breast": Anatomy(
        60,
        _lattice((40, 110), (40, 110, 180), (0,)),
        (4, 36),
        (0, 1, 1, 2, 2),
        _breast_finding,
        false_marks=1.5,
    ),
    "thyroid": Anatomy(
        40,
        _lattice((16, 48), (16,), (2,)),
        (7, 23),
        (0, 1, 1, 1, 1, 2),
        grid=Grid((128, 64, 5), (0.5, 0.5, 1.0)),
        frames=[1, 3, 5],
    ),
    "chest_xray": Anatomy(
        90,
        _lattice((80, 180, 280), (80, 180, 280), (0,)),
        (4, 70),
        (0, 1, 2, 2, 3, 4),
        _chest_finding,
        false_marks=3,
    ),
}
