"""`quick lesions` against a brute-force scorer, on seeded scenes, with all TASK's options."""

import json
from collections import Counter
from itertools import product

import numpy as np
import polars as pl
import pytest
from support import brute_force
from support.files import write_image

from lesionscore import api

CASES = 8
HITS = {
    "point": ["distance=6", "radius=1.5", "inside"],
    "other": ["iou=0.2", "dice=0.4", "overlap", "distance=3.3", "radius=0.9", "inside"],
}
GEOMETRIES = [*product(("mask", "box", "point"), (2, 3)), ("polygon", 2)]
SETTINGS = [
    (geometry, dimensions, hit, pairing)
    for geometry, dimensions in GEOMETRIES
    for hit in HITS.get(geometry, HITS["other"])
    for pairing in ("hungarian", "greedy", "any")
]


def drawn_shape(random, geometry, dimensions, is_reference):
    """One shape, and its row in a lesion table."""
    centre, axes = random.uniform(0, 11, dimensions), "xyz"[:dimensions]
    if geometry == "point":
        diameter = random.uniform(3, 16) if is_reference else None
        row = dict(zip(axes, centre, strict=True)) | {"diameter_mm": diameter}
        return brute_force.point(centre, diameter), row
    if geometry == "box":
        half = random.uniform(1.5, 7, dimensions)
        names = [f"{axis}_{end}" for end in ("min", "max") for axis in axes]
        row = dict(zip(names, [*(centre - half), *(centre + half)], strict=True))
        return brute_force.box(centre - half, centre + half), row
    angles = np.arange(6) * np.pi / 3 + random.uniform(0, 1, 6)
    corners = centre + random.uniform(1.5, 8, (6, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    return brute_force.polygon(corners), {"polygon": corners.tolist()}


def tables(folder, random, geometry, dimensions, options):
    scenes, paths = [([], []) for _ in range(CASES)], []
    for side, name in enumerate(("reference", "prediction")):
        rows = []
        for case, number in product(range(CASES), range(4 + side)):
            if random.random() < 0.35:
                continue
            shape, row = drawn_shape(random, geometry, dimensions, side == 0)
            shape.kind, shape.confidence = str(random.choice(["a", "a", "b"])), random.random()
            row |= {"case_id": f"c{case}", "lesion_id": str(number)}
            row |= {"confidence": shape.confidence} if side else {}
            row |= {"class": shape.kind} if options["classes"] else {}
            rows.append(row)
            scenes[case][side].append(shape)
        paths.append(folder / f"{name}.json")
        paths[-1].write_text(json.dumps(rows))
    (folder / "cases.csv").write_text("case_id\n" + "".join(f"c{n}\n" for n in range(CASES)))
    return scenes, paths, {"cases": folder / "cases.csv"}


def label_maps(folder, random, _, dimensions, options):
    size, spacing = (7, 11, 12)[-dimensions:], (2.17, 1.13, 0.79)[-dimensions:]
    splitting = {name: options[name] for name in ("lesions", "connectivity", "classes")}
    scenes = []
    for case in range(CASES):
        sides = []
        for name in ("reference", "prediction"):
            labels = np.zeros(size, np.uint8)
            for _ in range(random.integers(0, 6)):
                start = random.integers(0, np.array(size) - 1)
                block = tuple(map(slice, start, start + random.integers(1, 7, dimensions)))
                labels[block] = random.integers(1, 3 if options["classes"] else 5)
            write_image(folder / name / f"c{case}.nrrd", labels, spacing[::-1])
            sides.append(brute_force.masks_in(labels, spacing, **splitting))
        chances = random.random(size).astype(np.float32)
        write_image(folder / "chances" / f"c{case}.nrrd", chances, spacing[::-1])
        for mark in sides[1]:
            mark.confidence = chances[mark.parts].max()
        scenes.append(sides)
    paths = folder / "reference", folder / "prediction"
    return scenes, paths, {"probabilities": folder / "chances"}


@pytest.mark.parametrize(("geometry", "dimensions", "hit", "pairing"), SETTINGS)
def test_counts_and_figures(tmp_path, geometry, dimensions, hit, pairing):
    random = np.random.default_rng(SETTINGS.index((geometry, dimensions, hit, pairing)))
    second_hit = str(random.choice(HITS.get(geometry, HITS["other"])))
    small = {"mask": 2.5**dimensions, "point": 5.0**dimensions}.get(geometry, 6.5**dimensions)
    options = {
        "hit": list({hit, second_hit}) if random.random() < 0.3 else [hit],
        "pairing": pairing,
        "extra_hits": "fp" if pairing == "any" else str(random.choice(["fp", "ignore"])),
        "min_size": float(random.choice([0, small])),
        "classes": bool(random.random() < 0.4),
    }
    if geometry == "mask":
        options["lesions"] = str(random.choice(["component", "component", "label"]))
        is_split = options["lesions"] == "component"
        options["connectivity"] = int(random.choice([6, 18, 26])) if is_split else 26
    make = label_maps if geometry == "mask" else tables
    scenes, paths, files = make(tmp_path, random, geometry, dimensions, options)

    result = api.quick_lesions(*paths, **options, **files, bootstrap=0, workers=1)

    scored = [brute_force.score_case(*scene, **options) for scene in scenes]
    rows = result.tables["matches"].filter(
        (pl.col("side") == "reference") | (pl.col("outcome") == "fp")
    )
    for case, (counts, *_) in enumerate(scored):
        outcomes = rows.filter(pl.col("outcome") != "ignored", case_id=f"c{case}")["outcome"]
        assert Counter(outcomes) == counts, case

    total = sum((counts for counts, *_ in scored), Counter())
    f1 = 2 * total["tp"] / (2 * total["tp"] + total["fp"] + total["fn"])
    curve = [entry for *_, own in scored for entry in own]
    expected = {"f1": f1, "ap": brute_force.average_precision(curve, total["tp"] + total["fn"])}
    if geometry != "point" and total["tp"]:
        sq = np.mean([overlap for _, overlaps, _ in scored for overlap in overlaps])
        expected |= {"sq": sq, "pq": sq * f1}
    assert {name: result.values[name] for name in expected} == pytest.approx(expected, abs=1e-6)
