"""Seeded damage to every kind of file that we parse. The only acceptable failure is a message."""

import json
import os
import random
import shutil

import numpy as np
import openpyxl
import polars as pl
import pytest
from PIL import Image
from support import kinds
from support.commands import lesionscore
from support.competition import CHEST_XRAY, LUNG
from support.files import mark, nodule, write_image, write_package, write_submission

from lesionscore import api
from lesionscore.errors import Rejected, Unusable
from lesionscore.formats.masks import read_labels
from lesionscore.formats.table_files import read_table
from lesionscore.inputs.gates.opening import submission_alone
from lesionscore.rules.loading import RELEASED, load_rules
from lesionscore.tracks.registry import Rulebook

ROUNDS = 15 if "LESIONSCORE_SOAK" in os.environ else 1
TOKENS = [
    b"",
    b"0",
    b"-1",
    b"1e999",
    b"nan",
    b"null",
    b"[]",
    b"{}",
    b'"',
    b",",
    b"\n",
    b"\xff\xff\xff\x7f",
    b"\0",
    b"9" * 30,
    "肺".encode(),
]
VALUES = [
    None,
    "",
    -1,
    0,
    1e300,
    2**70,
    "x",
    "[",
    "{}",
    "[[]]",
    [],
    {},
    [[]],
    [1, 2],
    {"a": {}},
    True,
    "\ud800",
    float("nan"),
]


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 4])):
        at, token = chance.randrange(len(data) + 1), chance.choice([*TOKENS, chance.randbytes(1)])
        data[
            at : at + chance.choice([0, len(token), len(token), 5, 10**6 * (chance.random() < 0.2)])
        ] = token
    return bytes(data)


def with_odd_value(document, chance):
    """Valid JSON with one value, at any depth, replaced."""
    if isinstance(document, dict | list) and document and chance.random() < 0.9:
        key = chance.choice(list(document) if isinstance(document, dict) else range(len(document)))
        document = document.copy()
        document[key] = with_odd_value(document[key], chance)
        return document
    return chance.choice(VALUES)


def fuzz(path, attempt, rounds, allowed=Rejected):
    original, chance = path.read_bytes(), random.Random(path.name)
    attempt()
    refused = 0
    for _ in range(rounds * ROUNDS):
        is_json = path.suffix == ".json" and chance.random() < 0.8
        path.write_bytes(
            json.dumps(with_odd_value(json.loads(original), chance)).encode()
            if is_json
            else damaged(original, chance)
        )
        try:
            refused += bool(attempt() is False)
        except allowed:
            refused += 1
    assert refused, "the damage never reached a check"


@pytest.mark.parametrize(
    "name",
    ["m.nii", "m.nii.gz", "m.nrrd", "m.mha", "m.mhd", "m.nhdr", "m.hdr", "m.png", "m.tif", "m.jpg"],
)
def test_masks(tmp_path, name):
    array = np.arange(24, dtype=np.uint8).reshape(2, 3, 4) % 3
    if name[2:] in ("png", "tif", "jpg"):
        Image.fromarray(array[0] * 127 if name == "m.jpg" else array[0]).save(tmp_path / name)
    else:
        write_image(tmp_path / name, array, (1, 2, 3))
    fuzz(tmp_path / name, lambda: read_labels(tmp_path / name), 150, Unusable)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".json"])
def test_tables(tmp_path, suffix):
    frame, path = pl.DataFrame({"case_id": ["a", "b"], "x": [1.5, 2]}), tmp_path / f"t{suffix}"
    book = openpyxl.Workbook()
    for row in (frame.columns, *frame.rows()):
        book.active.append(row)
    {
        ".csv": frame.write_csv,
        ".xlsx": book.save,
        ".parquet": frame.write_parquet,
        ".json": frame.write_json,
    }[suffix](path)
    fuzz(path, lambda: read_table(path, ["case_id"]), 80)


@pytest.mark.parametrize(
    ("track", "row"),
    [
        ("lung", mark("a", density={"Solid": 1}, signs=["Cavity"], malignant=0.5)),
        ("breast", {"kind": "mass", "polygon": [[0, 0], [9, 0], [0, 9]], "margin": "obscured"}),
        ("aneurysm", {"blocks": [[0, 2, 0, 2, 0, 2]], "neck": [1, 2, 3], "height_mm": 2}),
    ],
)
def test_lesion_tables(tmp_path, track, row):
    package, submission = (
        write_package(tmp_path, track),
        write_submission(tmp_path / "s", track, [row]),
    )
    fuzz(
        submission / "lesions.json", lambda: not api.check(submission, package=package).voiding, 20
    )


def test_a_package(tmp_path):
    cases = [
        {
            "case_id": "a",
            "patient_id": "p",
            "frames": "1;2",
            "spacing_x": 1,
            "spacing_y": 1,
            "stitched": False,
            "site": "n",
        }
    ]
    for name in ("cases.json", "lesions.json", "package.yaml"):
        package = write_package(
            tmp_path / name,
            rows=[nodule("a", signs=["Cavity"], t_stage=1, primary=True)],
            cases=cases,
        )
        fuzz(package / name, lambda package=package: api.seal(package), 15)


@pytest.mark.parametrize("document", [LUNG, CHEST_XRAY])
def test_the_competitions_files(tmp_path, document):
    (tmp_path / "prediction.json").write_text(json.dumps(document))
    rules = Rulebook()
    fuzz(tmp_path / "prediction.json", lambda: not submission_alone(tmp_path, rules).voiding, 25)


def test_manifests_zips_and_rules(tmp_path):
    submission = write_submission(tmp_path / "s", threshold=0.5, trained_at="2026-01-01")
    archive = tmp_path / shutil.make_archive(tmp_path / "z", "zip", submission)
    fuzz(archive, lambda: api.check(archive), 20)
    fuzz(submission / "submission.yaml", lambda: api.check(submission), 30)
    (tmp_path / "kidney").mkdir()
    (tmp_path / "kidney" / "v2.yaml").write_bytes(
        (RELEASED / "kidney" / "v1.yaml").read_bytes().replace(b"version: v1", b"version: v2")
    )
    fuzz(tmp_path / "kidney" / "v2.yaml", lambda: load_rules("kidney", "v2", tmp_path), 20)


@pytest.mark.parametrize("kind", ["coco", "labelme"])
def test_drawings(tmp_path, kind):
    box = {"image_id": 1, "category_id": 1, "bbox": [1, 1, 4, 4]}
    documents = {
        "coco": {
            "images": [{"id": 1, "file_name": "a.png", "width": 8, "height": 8}],
            "categories": [{"id": 1, "name": "mass"}],
            "annotations": [
                box | {"segmentation": [[1, 1, 5, 1, 5, 5]]},
                box | {"segmentation": {"size": [8, 8], "counts": [9, 3, 52]}},
            ],
        },
        "labelme": {
            "imageWidth": 8,
            "imageHeight": 8,
            "shapes": [
                {"label": "mass", "points": [[2, 2], [4, 4]], "shape_type": "circle", "group_id": 1}
            ],
        },
    }
    (source := tmp_path / "a.json").write_text(json.dumps(documents[kind]))

    def attempt():
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        return "Wrote" in lesionscore(
            "import",
            kind,
            source,
            "--track",
            "breast",
            "--spacing",
            1,
            "--out",
            tmp_path / "out",
            status=(0, 3),
        )

    fuzz(source, attempt, 25)


@pytest.mark.parametrize(
    ("geometry", "kind"),
    [
        ("box", "voc"),
        ("box", "cvat"),
        ("box", "yolo"),
        ("point", "markups"),
        ("point", "fcsv"),
        ("point", "dicom-sr"),
        ("mask", "rtstruct"),
        ("mask", "ct"),
    ],
)
def test_other_tools_annotations(tmp_path, geometry, kind):
    side = {"a": [kinds.Box(1, 4, 5, 5, 0.5), kinds.Box(14, 4, 5, 5, 0.25)]}
    if kind == "fcsv":
        source = path = tmp_path / "a.fcsv"
        path.write_text(
            "# Markups fiducial file version = 4.11\n# CoordinateSystem = LPS\n1,2,3,4\n"
        )
    else:
        write = kinds.WRITERS[geometry]["rtstruct" if kind == "ct" else kind]
        source = write(side, tmp_path / "s", is_prediction=True)
        pattern = {"rtstruct": "a/RS*", "ct": "a/CT/*"}.get(kind, "a.*")
        path = source if source.is_file() else min(source.glob(pattern))
    if kind == "ct":
        path.write_bytes(path.read_bytes()[: -2 * kinds.SIDE**2])  # its pixels are never read
    options = {"kind": {"fcsv": "markups", "ct": "rtstruct"}.get(kind, kind), "geometry": geometry}
    fuzz(
        path,
        lambda: api.quick_lesions(
            source, source, hit="distance=1", bootstrap=0, workers=1, **options
        ),
        40,
    )


def test_xml_takes_no_entities(tmp_path):
    (tmp_path / "secret").write_text("x")
    for entity in ('"ha"', f'SYSTEM "{(tmp_path / "secret").as_uri()}"'):
        (tmp_path / "a.xml").write_text(
            f"<!DOCTYPE a [<!ENTITY e {entity}>]><annotation>&e;</annotation>"
        )
        with pytest.raises(Rejected, match="entities"):
            api.quick_lesions(tmp_path / "a.xml", tmp_path / "a.xml", hit="overlap", kind="voc")
