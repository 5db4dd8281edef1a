"""Law 1: the same data gives the same figures by every way in, in every kind of file."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import kinds
from support.commands import lesionscore, read_json
from support.server import Server
from support.site import Site

from lesionscore import api
from lesionscore.inputs.options import flag_of
from lesionscore.sources.registry import KINDS, recognised, source_named

pytestmark = pytest.mark.needs_whole_product
TASKS = {
    "mask": {"geometry": "mask", "hit": "iou=0.4"},
    "box": {"geometry": "box", "hit": "iou=0.4", "units": "px"},
    "point": {"geometry": "point", "hit": "distance=1"},
}
EVERY_KIND = [(geometry, kind) for geometry, writers in kinds.WRITERS.items() for kind in writers]
SIDES = kinds.seeded_sides(7)


@dataclass
class Files:
    reference: object
    prediction: object
    cases: object
    of_both: dict
    of_prediction: dict


def written(folder, geometry, kind):
    folder = folder / f"{geometry}-{kind}"
    folder.mkdir()
    write = kinds.WRITERS[geometry][kind]
    reference = write(SIDES[0], folder / "标注", is_prediction=False)
    prediction = write(SIDES[1], folder / "预测", is_prediction=True)
    patients = [(case, f"p{number // 2}") for number, case in enumerate(SIDES[0])]
    cases = kinds.lines(folder / "cases.csv", "case_id,patient_id", patients)
    of_both = {"box_mode": "xyxy"} if kind == "monai" else {}
    return Files(
        reference, prediction, cases, of_both, {"annotations": reference} if kind == "coco" else {}
    )


def figures(scores, kind=None):
    """Every value with its interval, and the counts of outcomes and deliveries."""
    found = {name: (f["value"], f["ci_low"], f["ci_high"]) for name, f in scores["metrics"].items()}
    if kind in kinds.WITHOUT_CONFIDENCES:
        found = {name: found[name][0] for name in ("sensitivity", "ppv", "f1")}
    names = "cases", "tp", "fp", "fn", "missing_cases", "invalid_cases"
    return found | {name: scores["counts"][name] for name in names}


def flags(options):
    known = {
        name: flag_of(name) if name not in ("hit", "geometry") else f"--{name}" for name in options
    }
    return [f"{known[name]}={value}" for name, value in options.items()]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    found, folder = {}, tmp_path_factory.mktemp("expected")
    for geometry, writers in kinds.WRITERS.items():
        files = written(folder, geometry, next(iter(writers)))
        result = api.quick_lesions(
            files.reference, files.prediction, cases=files.cases, **TASKS[geometry]
        )
        assert all(result.counts[name] for name in ("tp", "fp", "fn"))
        found[geometry] = result.scores
    return found


def test_every_source_is_held_to_it():
    assert {kind for _, kind in EVERY_KIND} == set(KINDS) - {"competition"}  # it holds only labels


@pytest.mark.parametrize(("geometry", "kind"), EVERY_KIND)
def test_quick_import_check_and_score(expected, tmp_path, geometry, kind):
    files, task, rules = written(tmp_path, geometry, kind), TASKS[geometry], tmp_path / "rules"
    assert {recognised(files.reference), recognised(files.prediction)} == {source_named(kind)}
    sides, reading = (files.reference, files.prediction), {"cases": files.cases, **files.of_both}
    lesionscore("quick", "lesions", *sides, *flags(task | reading), "--out", tmp_path / "quick")
    assert figures(read_json(tmp_path / "quick" / "scores.json"), kind) == figures(
        expected[geometry], kind
    )

    api.declare_task("task", rules=rules, **task)
    common = {"track": "task", "rules": rules, "out": tmp_path, **files.of_both}
    package = api.import_files(files.reference, reviewed=True, cases=files.cases, **common).path
    submission = api.import_files(files.prediction, model="m", **common, **files.of_prediction).path
    of_model = files.of_both | files.of_prediction
    results = [
        api.score(package, submission, rules=rules),
        api.score(package, files.prediction, rules=rules, **of_model),
        api.score(*sides, track="task", rules=rules, **reading),
    ]
    assert [figures(result.scores, kind) for result in results] == [
        figures(expected[geometry], kind)
    ] * 3
    assert [result.summary.provenance.versioned for result in results] == [True, True, False]
    said = lesionscore(
        "check", files.prediction, "--package", package, "--rules", rules, *flags(of_model)
    )
    assert "can be scored." in said


def test_data_frames(expected, tmp_path):
    files = written(tmp_path, "box", "table")
    for read in (pl.read_csv, pd.read_csv):
        frames = read(files.reference), read(files.prediction)
        result = api.quick_lesions(*frames, cases=files.cases, **TASKS["box"])
        assert figures(result.scores) == figures(expected["box"])


def test_arrays_in_batches(expected, tmp_path):
    files, epoch = written(tmp_path, "mask", "masks"), api.Accumulator(hit=TASKS["mask"]["hit"])
    for batch in np.array_split(list(SIDES[0]), 3):
        arrays = (np.stack([kinds.painted(side[case]) for case in batch]) for side in SIDES)
        epoch.add(*arrays, kinds.SPACING[::-1], case_ids=batch)
    assert figures(epoch.result(cases=files.cases).scores) == figures(expected["mask"])


@pytest.mark.slow
def test_push_and_the_site(expected, tmp_path):
    root, everything = api.Repository.init(tmp_path / "study").root, {}
    site = Site(root)
    site.add("boss", "manager")
    site.add("web", "team")
    for geometry, task in TASKS.items():
        site.repository.task(geometry, **task)
    with site:
        for geometry, kind in EVERY_KIND:
            files = written(tmp_path, geometry, kind)
            if not any(geometry in key for key in everything):
                labels = {"reviewed": True, "set_name": "validation", "cases": files.cases}
                site.submit("boss", files.reference, track=geometry, **labels)
            options = {"track": geometry, "model": kind, **files.of_both, **files.of_prediction}
            site.submit("web", files.prediction, **options)
            lesionscore("push", files.prediction, "--team", "git", *flags(options), cwd=root)
            everything |= {(geometry, team, kind): None for team in ("web", "git")}
    site.repository.run(direct=True)
    for geometry, team, kind in everything:
        result = site.repository.result(
            f"t{10 + list(TASKS).index(geometry)}-{geometry}/validation/{team}/{kind}"
        )
        assert figures(result.scores, kind) == figures(expected[geometry], kind), (
            geometry,
            team,
            kind,
        )


@pytest.mark.slow
def test_the_upload_page(expected, tmp_path):
    server = Server(api.Repository.init(tmp_path / "study").root)
    for geometry, task in TASKS.items():
        server.repository.task(geometry, **task)

    def previewed(name, path, kind, geometry, further, **options):
        upload = server.previewed(name, path, geometry, further=further, **options)
        for _ in range(3):
            answers = {"coordinates": "lps", "box-mode": "xyxy"}
            upload = server.answered(upload, answers) if upload.state == "unclear" else upload
        assert upload.state == "confirm", (
            kind,
            upload.message,
            upload.problems,
            upload.server_fault,
        )
        assert server.hosting.preview_of(upload).drawing.rows, kind
        return upload

    for geometry, kind in EVERY_KIND:
        files = written(tmp_path, geometry, kind)
        labels = previewed("boss", files.reference, kind, geometry, {"cases": files.cases})
        if kind == next(iter(kinds.WRITERS[geometry])):
            server.agreed(labels)
        else:
            server.uploads.cancel(labels.id)
        server.agreed(
            previewed("team", files.prediction, kind, geometry, files.of_prediction, model=kind)
        )
    server.repository.run(direct=True)
    for geometry, kind in EVERY_KIND:
        folder = f"t{10 + list(TASKS).index(geometry)}-{geometry}"
        result = server.repository.result(f"{folder}/validation/team/{kind}")
        assert figures(result.scores, kind) == figures(expected[geometry], kind), (geometry, kind)
