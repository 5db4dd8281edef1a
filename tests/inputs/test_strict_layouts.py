"""`export` writes what `check` passes, and each requirement of the format can be broken."""

import json
import shutil
from functools import reduce

import numpy as np
import polars as pl
import pytest
from support.commands import lesionscore, read_json
from support.files import mark, nodule, write_package, write_submission

from lesionscore import api
from lesionscore.demo.generator import generate
from lesionscore.inputs.gates.opening import submission_alone
from lesionscore.inputs.layouts.layout_file import layout_files
from lesionscore.tracks.registry import Rulebook

pytestmark = pytest.mark.xdist_group("exports")
THRESHOLD = 0.55
ABSENT = object()
LUNG, THYROID, XRAY = (f"Prediction.{name}.0." for name in ("Lesions", "Nodules", "Detections"))
BROKEN = [
    ("lung", LUNG + "NoduleDensity", ABSENT, "NoduleDensity is absent"),
    ("lung", LUNG + "NoduleDensity.predicted", "solid", "use Solid"),
    ("lung", LUNG + "NoduleDensity.probabilities.Solid", 1, "sums to"),
    ("lung", LUNG + "AssociatedSigns.Halo", 0.2, "'Halo', which is no class"),
    ("lung", LUNG + "MalignancyScore", "85", "a plain number"),
    ("lung", LUNG + "KeyPoints.0.type", "nodulecenter", "write `NoduleCenter`"),
    ("lung", "IsStitchedProb", ABSENT, "IsStitchedProb is absent"),
    ("lung", "StudyUID", "another", "does not lie where"),
    ("lung", "studyuid", "a", "wrong case"),
    ("thyroid", THYROID + "Malignancy.predicted", 1, "write true or false"),
    ("thyroid", THYROID + "T_ClinSig.T", True, "write 0 or 1"),
    ("thyroid", THYROID + "TI_RADS_Class", 3.0, "whole number"),
    ("thyroid", THYROID + "Location", 8, "use 1, 2"),
    ("thyroid", THYROID + "LocationProbs", [0.9] * 7, "sums to 6.3"),
    ("thyroid", THYROID + "Detection.confidence", 1.5, "from 0 to 1"),
    ("thyroid", "Prediction.MaskFiles", [], "one to one"),
    ("chest_xray", XRAY + "Finding", "mass", "use "),
    ("chest_xray", XRAY + "BBox_mm", ["0", 0, 9, 9], "a plain number"),
    ("chest_xray", XRAY + "confidence", 0.5, "wrong case"),
    ("glioma", "Prediction.WHO_Grade.predicted", "3", "whole number"),
    ("glioma", "Prediction.Margin.clear", 0, "write true or false"),
    ("glioma", "Prediction.Necrosis", None, "Necrosis is absent"),
    ("glioma", "SegmentationMaskURI.core", "gone.nii.gz", "there is no file"),
]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    generate(folder)
    for track in layout_files(None):
        package = next(folder.glob(f"t*-{track}_rules-v1_labels-v1"))
        cut = {} if track == "glioma" else {"threshold": THRESHOLD}
        api.export(folder / f"{track}_improved", folder / track, package=package, workers=1, **cut)
    return folder


@pytest.mark.parametrize("track", layout_files(None))
def test_an_export_passes_and_scores_as_the_cut_submission(exported, track, tmp_path):
    package = next(exported.glob(f"t*-{track}_rules-v1_labels-v1"))
    cut = shutil.copytree(exported / f"{track}_improved", tmp_path / "cut")
    if track != "glioma":
        rows = pl.read_csv(cut / "lesions.csv", infer_schema=False)
        rows.filter(pl.col("confidence").cast(float) >= THRESHOLD).write_csv(cut / "lesions.csv")
    checked = api.check(exported / track, package=package, workers=1)
    assert checked.is_strict and not any("does not read" in note for note in checked.notes)
    own, read_back = (
        api.score(package, each, bootstrap=0, workers=1).values for each in (cut, exported / track)
    )
    # Glioma's format has a plain class for the location, and the score takes its accuracy.
    names = [
        n
        for n in own
        if track != "glioma" or not n.startswith("location") or n == "location_accuracy"
    ]
    assert {name: read_back[name] for name in names} == pytest.approx(
        {name: own[name] for name in names}
    )
    if track != "glioma":
        choice = api.threshold(package, exported / f"{track}_improved", rule="max_f1", workers=1)
        (row,) = (each for each in choice.rows if each.threshold == choice.threshold)
        api.export(
            exported / f"{track}_improved",
            tmp_path / "e",
            package=package,
            threshold=row.threshold,
            workers=1,
        )
        values = api.score(package, tmp_path / "e", bootstrap=0, workers=1).values
        assert row.clinical_score == pytest.approx(values["clinical_score"])


@pytest.mark.parametrize("track", ["lung", "thyroid", "chest_xray"])
@pytest.mark.parametrize("seed", range(2))
def test_threshold_counts_what_export_fills_in(exported, track, seed, tmp_path):
    package = next(exported.glob(f"t*-{track}_rules-v1_labels-v1"))
    model = shutil.copytree(exported / f"{track}_improved", tmp_path / "model")
    rows = pl.read_csv(model / "lesions.csv", infer_schema=False)
    random = np.random.default_rng(seed)
    attributes = Rulebook().track(track).rules.delivered
    for name in (each for each in attributes if attributes[each].kind != "name"):
        is_kept = pl.Series(random.random(len(rows)) < random.choice([0, 0.6, 1]))
        rows = rows.with_columns(pl.when(is_kept).then(pl.col(rf"^{name}(\..*)?$")))
    rows.write_csv(model / "lesions.csv")
    row = api.threshold(package, model, rule="max_f1", workers=1).rows[-2]
    api.export(model, tmp_path / "e", package=package, threshold=row.threshold, workers=1)
    values = api.score(package, tmp_path / "e", bootstrap=0, workers=1).values
    assert row.clinical_score == pytest.approx(values["clinical_score"], abs=1e-9)


def one_case(exported, track, folder):
    """A copy of a case's file that has a finding, with its masks."""
    for path in sorted((exported / track).rglob("*.json")):
        said = read_json(path)["Prediction"]
        if said.get("TumorProbability", 0) > 0.5 or any(
            map(said.get, ("Lesions", "Nodules", "Detections"))
        ):
            target = folder / path.relative_to(exported / track)
            target.parent.mkdir(parents=True, exist_ok=True)
            if track != "chest_xray":
                shutil.copytree(path.parent, target.parent, dirs_exist_ok=True)
            return shutil.copy(path, target)
    raise AssertionError(track)


@pytest.mark.parametrize(("track", "path", "value", "said"), BROKEN)
def test_each_departure_is_refused_and_named(exported, tmp_path, track, path, value, said):
    file = one_case(exported, track, tmp_path)
    document = read_json(file)
    *above, key = (int(step) if step.isdecimal() else step for step in path.split("."))
    holder = reduce(lambda inner, step: inner[step], above, document)
    holder[key] = value
    if value is ABSENT:
        del holder[key]
    file.write_text(json.dumps(document))
    assert said in lesionscore("check", tmp_path, "--workers", "1", status=3)


def test_the_whole_folder_is_held_to_the_format(exported, tmp_path):
    package = next(exported.glob("t8-*_labels-v1"))
    folder = shutil.copytree(exported / "chest_xray", tmp_path / "answer")
    first, second, *_ = sorted(folder.glob("*.json"))
    first.unlink()
    second.write_text(second.read_text("utf-8"), "utf-8-sig")
    (folder / "duplicate_pairs.jsonl").write_text("")
    said = lesionscore("check", folder, "--package", package, status=3)
    assert all(each in said for each in ("has no file", "byte order mark", "it has no row"))


def test_a_key_in_the_wrong_case_is_absent_unless_it_was_stored_before(exported, tmp_path):
    file = one_case(exported, "lung", tmp_path)
    file.write_text(file.read_text().replace("NoduleDensity", "noduledensity"))
    new, stored = (submission_alone(tmp_path, Rulebook(), is_stored=each) for each in (False, True))
    assert new.lesions["attribute.density.Solid"].count() == 0 and "depart from" in new.notes[0]
    assert stored.lesions["attribute.density.Solid"].count() > 0 and not stored.departures


def test_only_the_most_probable_pairs_of_a_case_stay(tmp_path):
    cases = [{"case_id": f"c{n}", "duplicate_of": "c0" if n == 205 else None} for n in range(206)]
    package = write_package(tmp_path, rows=[nodule("c0")], cases=cases)
    pairs = [
        {"case_id": "c0", "duplicate_of": f"c{n}", "probability": 1 - n / 300}
        for n in range(1, 206)
    ]
    model = write_submission(tmp_path / "m", rows=[mark("c0")], pairs=pairs)
    result = api.score(package, model, bootstrap=0)
    assert result.counts["dropped_pairs"] == 5
    assert result.values["duplicate_score"] == pytest.approx(2 / (206 * 205))
    file = api.export(model, tmp_path / "e", package=package).path / "duplicate_pairs.jsonl"
    assert len(file.read_text().splitlines()) == 200
    file.write_text(file.read_text() + '{"StudyUID": "c205", "StudyUID_dup": "c0", "PairProb": 0}')
    assert "in 201 pairs" in lesionscore("check", tmp_path / "e", status=3)


def test_no_case_is_exported_over_another(tmp_path):
    model = write_submission(tmp_path / "m", rows=[mark("Ab"), mark("ab")])
    assert "the same file" in lesionscore("export", model, "--out", tmp_path / "e", status=3)
    assert not (tmp_path / "e").exists()


def test_threshold_tells_its_rows_apart_and_writes_its_choice(tmp_path):
    package = write_package(tmp_path, rows=[nodule(case) for case in "abc"])
    rows = [mark(case, confidence=0.99999 + n / 1e6) for n, case in enumerate("abc")]
    model = write_submission(tmp_path / "m", rows=rows, threshold=0.1)
    said = lesionscore("threshold", package, model, "--rule", "max_f1", "--write")
    assert len({line.split()[0] for line in said.splitlines()[1:4]}) == 3
    assert api.check(model).manifest.threshold == 0.99999
