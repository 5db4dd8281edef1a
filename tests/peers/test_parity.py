"""Our figures against the other scorers. Runs in `make test-peers`, on lesionscore-core."""

import json
from importlib.util import find_spec

import numpy as np
import panoptica
import picai_eval
import pytest
import SimpleITK as sitk
from medpy.metric import binary
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy import ndimage
from support.commands import lesionscore
from support.files import write_image

from lesionscore import api

SPACING = (0.8, 1.1, 2.5)
SEEDS = range(3)


def blobs(random):
    """A reference of a few blobs, and a prediction that finds, splits, misses and adds some."""
    shape = (12, 36, 40)
    field, noise = (ndimage.gaussian_filter(random.normal(size=shape), 2) for _ in range(2))
    level = random.uniform(2, 4.5) * field.std()
    return (field > level).astype(np.uint8), (field + 0.35 * noise > level).astype(np.uint8)


def write_cases(folder, seed, count=14):
    random = np.random.default_rng(seed)
    pairs = [blobs(random) for _ in range(count)]
    for number, (reference, prediction) in enumerate(pairs):
        write_image(folder / "reference" / f"{number:02}.nii.gz", reference, SPACING)
        write_image(folder / "prediction" / f"{number:02}.nii.gz", prediction, SPACING)
    return pairs


def panoptica_figures(reference, prediction):
    evaluator = panoptica.Panoptica_Evaluator(
        expected_input=panoptica.InputType.SEMANTIC,
        instance_approximator=panoptica.ConnectedComponentsInstanceApproximator(),
        instance_matcher=panoptica.NaiveThresholdMatching(matching_threshold=0.5),
        instance_metrics=[panoptica.Metric.IOU],
    )
    found = evaluator.evaluate(prediction, reference, verbose=False)["ungrouped"]
    return {"tp": found.tp, "fp": found.fp, "fn": found.fn, "pq": found.pq}


def assert_equals_panoptica(folder, reference, prediction):
    write_image(folder / "reference" / "one.nii.gz", reference, SPACING)
    write_image(folder / "prediction" / "one.nii.gz", prediction, SPACING)
    result = api.quick_lesions(
        folder / "reference", folder / "prediction", hit="iou=0.5", bootstrap=0, workers=1
    )
    ours, theirs = result.counts | result.values, panoptica_figures(reference, prediction)
    if not (reference.any() or prediction.any()):
        assert ours["pq"] is None and np.isnan(theirs.pop("pq"))
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_pq_equals_panopticas(tmp_path, seed):
    assert_equals_panoptica(tmp_path, *blobs(np.random.default_rng(seed)))


@pytest.mark.parametrize("case", range(16))
def test_pq_equals_panopticas_on_multi_lesion(public_data, tmp_path, case):
    images = (
        sitk.ReadImage(public_data / "multi_lesion" / side / f"case_{case:02}.nii.gz")
        for side in ("reference", "prediction")
    )
    made_binary = ((sitk.GetArrayFromImage(image) > 0).astype(np.uint8) for image in images)
    assert_equals_panoptica(tmp_path, *made_binary)


@pytest.mark.parametrize("seed", SEEDS)
def test_mask_metrics_equal_medpys(seed):
    random = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(random.normal(size=(10, 20, 24)), 2)
    reference, prediction = field > 0.03, np.roll(field, 1, axis=1) > 0.05
    ours = api.score_arrays(reference, prediction, SPACING)["1"]
    distances = [
        measure(prediction, reference, SPACING) for measure in (binary.hd, binary.hd95, binary.assd)
    ]
    assert [ours.hd_mm, ours.hd95_mm, ours.assd_mm] == pytest.approx(distances, rel=1e-6)
    overlaps = [measure(prediction, reference) for measure in (binary.dc, binary.jc, binary.recall)]
    assert [ours.dice, ours.iou, ours.sensitivity] == pytest.approx(overlaps)


@pytest.mark.parametrize("seed", SEEDS)
def test_detection_equals_picai_evals(tmp_path, seed):
    pairs, random = write_cases(tmp_path, seed), np.random.default_rng(seed)
    maps = []
    for number, (_, prediction) in enumerate(pairs):
        parts, count = ndimage.label(prediction, np.ones((3, 3, 3)))
        maps.append(np.r_[0, random.uniform(0.1, 1, count)].astype(np.float32)[parts])
        write_image(tmp_path / "maps" / f"{number:02}.nii.gz", maps[-1], SPACING)
    theirs = picai_eval.evaluate(maps, [reference for reference, _ in pairs], num_parallel_calls=1)
    rows = theirs.lesion_results_flat
    counts = [sum(bool(is_lesion and chance) for is_lesion, chance, _ in rows)]
    counts += [sum(not is_lesion for is_lesion, _, _ in rows)]

    protocol = api.quick_picai(tmp_path / "reference", tmp_path / "maps", bootstrap=0)
    task = api.quick_lesions(
        *(tmp_path / "reference", tmp_path / "prediction"),
        probabilities=tmp_path / "maps",
        hit="iou=0.1",
        extra_hits="ignore",
        bootstrap=0,
    )
    assert [protocol.values["ap"], protocol.values["auroc"]] == pytest.approx(
        [theirs.AP, theirs.auroc]
    )
    assert task.values["case_auc"] == pytest.approx(theirs.auroc)
    assert [[result.counts["tp"], result.counts["fp"]] for result in (protocol, task)] == [
        counts
    ] * 2


@pytest.mark.parametrize("seed", SEEDS)
def test_boxes_equal_pycocotools(tmp_path, seed):
    random = np.random.default_rng(seed)
    objects, detections = [], []
    for number in range(1, 121):
        box = [*random.uniform(0, 200, 2), *random.uniform(8, 140, 2)]
        where = {"image_id": int(random.integers(1, 13)), "category_id": int(random.integers(1, 4))}
        objects.append(
            where
            | {"id": number, "bbox": box, "area": box[2] * box[3], "iscrowd": int(number % 17 == 0)}
        )
        for _ in range(random.integers(0, 3)):
            moved = (box * random.uniform(0.85, 1.15, 4)).tolist()
            detections.append(where | {"bbox": moved, "score": round(random.random(), 2)})
    dataset = {
        "info": {},
        "images": [{"id": number} for number in range(1, 14)],
        "categories": [{"id": number, "name": f"class {number}"} for number in (1, 2, 3)],
        "annotations": objects,
    }
    paths = tmp_path / "reference.json", tmp_path / "detections.json"
    for path, content in zip(paths, (dataset, detections), strict=True):
        path.write_text(json.dumps(content))
    truth = COCO(str(paths[0]))
    theirs = COCOeval(truth, truth.loadRes(str(paths[1])), "bbox")
    for step in (theirs.evaluate, theirs.accumulate, theirs.summarize):
        step()
    values = api.quick_coco(*paths, bootstrap=0).values
    ours = [value for name, value in values.items() if name.startswith("coco_")]
    assert ours == pytest.approx(
        [None if value == -1 else value for value in theirs.stats], abs=1e-9
    )


def test_core_reports_and_compares_but_has_no_pipeline(tmp_path):
    assert not any(map(find_spec, ("dvc", "prefect", "great_expectations")))
    write_cases(tmp_path, 0, 4)
    for side in ("prediction", "reference"):
        lesionscore(
            "quick",
            "lesions",
            "reference",
            side,
            "--hit",
            "overlap",
            "--out",
            f"of-{side}",
            cwd=tmp_path,
        )
    lesionscore("report", "of-prediction", "--lang", "zh", cwd=tmp_path)
    assert "f1" in lesionscore("compare", "of-prediction", "of-reference", cwd=tmp_path)
    assert "lesionscore-core leaves out" in lesionscore("init", "study", cwd=tmp_path, status=1)


def test_picai_by_centre_equals_picai_eval_on_each_subset(tmp_path):
    random, by_centre, rows = np.random.default_rng(5), {}, ["case_id,centre"]
    for case in range(24):
        truth, predicted = blobs(random)
        parts, count = ndimage.label(predicted, np.ones((3, 3, 3)))
        detections = np.append(0, random.uniform(0.1, 1, count)).astype(np.float32)[parts]
        truth *= case % 4 > 0
        write_image(tmp_path / "labels" / f"c{case}.nii.gz", truth)
        write_image(tmp_path / "maps" / f"c{case}.nii.gz", detections)
        rows.append(f"c{case},{'ABC'[case % 3]}")
        by_centre.setdefault("ABC"[case % 3], []).append((detections, truth))
    (tmp_path / "cases.csv").write_text("\n".join(rows))
    result = api.quick_picai(tmp_path / "labels", tmp_path / "maps", cases=tmp_path / "cases.csv")
    for centre, pairs in by_centre.items():
        theirs = picai_eval.evaluate(*map(list, zip(*pairs, strict=True)), num_parallel_calls=1)
        ours = result.summary.strata["centre"][centre].metrics
        assert (ours["auroc"].value, ours["ap"].value) == pytest.approx((theirs.auroc, theirs.AP))
