"""Packages, submissions and masks from a few lines."""

import json

import numpy as np
import SimpleITK as sitk

from lesionscore import api
from lesionscore.formats.documents import yaml_text
from lesionscore.rules.names import BUILT_IN, folder_of

GRID = {"size": [40, 36, 30], "spacing": [1, 1, 1], "origin": [0, 0, 0]}


def write_image(path, array, spacing=None, origin=None, direction=None):
    """`array` is indexed (z, y, x); the rest is (x, y, z)."""
    image = sitk.GetImageFromArray(array)
    for setter, value in (
        (image.SetSpacing, spacing),
        (image.SetOrigin, origin),
        (image.SetDirection, direction),
    ):
        if value is not None:
            setter([float(number) for number in value])
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, path, useCompression=True)
    return path


def painted(size, blocks_by_label):
    array = np.zeros(size[::-1], np.uint16)
    for label, blocks in blocks_by_label:
        for x0, x1, y0, y1, z0, z1 in blocks:
            array[z0:z1, y0:y1, x0:x1] = label
    return array


def _write_side(folder, rows, defaults, grid, tables, maps):
    folder.mkdir(parents=True)
    grid = GRID | (grid or {})

    def complete(given):
        return [
            {"case_id": "a", "lesion_id": str(number), **defaults, **row}
            for number, row in enumerate(given, 1)
        ]

    def write_map(path, blocks_by_label):
        write_image(
            folder / f"{path}.nii.gz",
            painted(grid["size"], blocks_by_label),
            grid["spacing"],
            grid["origin"],
        )

    rows, drawn = complete(rows), {}
    for row in rows:
        if "blocks" in row:
            own = drawn.setdefault(row["case_id"], [])
            own.append((row.setdefault("label", len(own) + 1), row.pop("blocks")))
    for case, blocks_by_label in drawn.items():
        write_map(f"masks/{case}", blocks_by_label)
    for path, blocks_by_label in (maps or {}).items():
        write_map(path, blocks_by_label.items())
    for name, table in {"lesions": rows, **tables}.items():
        if table is not None:
            (folder / f"{name}.json").write_text(
                json.dumps(complete(table) if name == "bone" else table), "utf-8"
            )


def write_package(
    parent,
    track="lung",
    rows=(),
    *,
    cases=None,
    labels="v1",
    rules="v1",
    suffix="",
    grid=None,
    maps=None,
    bone=None,
    sealed=True,
    site=None,
    **manifest,
):
    folder = (
        parent
        / f"{folder_of(track, BUILT_IN.get(track, 10))}_rules-{rules}_labels-{labels}{suffix}"
    )
    cases = cases or sorted({row.get("case_id", "a") for row in rows}) or ["a"]
    cases = [case if isinstance(case, dict) else {"case_id": case} for case in cases]
    _write_side(folder, rows, {"status": "reviewed"}, grid, {"cases": cases, "bone": bone}, maps)
    fields = {
        "track": track,
        "rules": rules,
        "labels": labels,
        "guideline": "1.0",
        "split": "validation",
    }
    (folder / "package.yaml").write_text(yaml_text(fields | manifest), "utf-8")
    if sealed:
        api.seal(folder, rules=site)
    return folder


def write_submission(
    folder,
    track="lung",
    rows=(),
    *,
    cases=None,
    pairs=None,
    grid=None,
    maps=None,
    bone=None,
    **manifest,
):
    _write_side(
        folder,
        rows,
        {"confidence": 0.8},
        grid,
        {"cases": cases, "bone": bone, "duplicate_pairs": pairs},
        maps,
    )
    fields = {"track": track, "rules": "v1", "team": "team", "model": "model"}
    (folder / "submission.yaml").write_text(yaml_text(fields | manifest), "utf-8")
    return folder


def nodule(case, x=0, diameter=10, **more):
    return {"case_id": case, "x": x, "y": 0, "z": 0, "diameter_mm": diameter, **more}


def mark(case, x=0, confidence=0.8, **more):
    return {"case_id": case, "x": x, "y": 0, "z": 0, "confidence": confidence, **more}


def site_rules(folder, track, replacements):
    """A v2 rule file: v1 with some text replaced."""
    from lesionscore.rules.loading import RELEASED

    text = (RELEASED / track / "v1.yaml").read_text("utf-8").replace("version: v1", "version: v2")
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new)
    (folder / track).mkdir(parents=True, exist_ok=True)
    (folder / track / "v2.yaml").write_text(text, "utf-8")
    return folder
