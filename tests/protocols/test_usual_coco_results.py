"""The quick way to read COCO's usual results gives what the general one does."""

import json
import re
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lesionscore import api
from lesionscore.errors import Rejected, WrongUsage
from lesionscore.formats import coco_results

REFERENCE = {
    "images": [{"id": image, "file_name": f"图{image}.png"} for image in (7, 3, 11)],
    "categories": [{"id": 5, "name": "a"}, {"id": 2, "name": "b"}],
    "annotations": [
        {"image_id": image, "category_id": kind, "bbox": [0, 0, 10, 10], "iscrowd": int(kind < 3)}
        for image in (7, 3)
        for kind in (5, 2, 5)
    ],
}
BOXES = st.fixed_dictionaries(
    {
        "image_id": st.sampled_from([3, 7, 11] * 9 + [4, 3.0, 3.5]),
        "category_id": st.sampled_from([5, 5, 2, 9]),
        "bbox": st.sampled_from(
            [[0, 0, 10, 10], [0, 1.5, 10, 7], [40, 40, 0, 3]] * 9 + [[0, 0, -1, 1]]
        ),
        "score": st.sampled_from([0.25, 0.5, 1]),
    },
    optional={"note": st.sampled_from(['}, {"score": 1', [{"a": 1}, {"b": 2}], "结节"])},
)


def outcome(folder, text):
    (folder / "results.json").write_text(text, "utf-8")
    try:
        result = api.quick_coco(
            folder / "reference.json", folder / "results.json", bootstrap=0, as_given=True
        )
    except Rejected as rejected:
        return str(rejected)
    return result.values, result.counts, result.tables["matches"].rows()


@given(st.lists(BOXES, min_size=1, max_size=8), st.sampled_from([None, 1]), st.integers(20, 300))
def test_wherever_the_text_is_cut(tmp_path, boxes, indent, piece):
    (tmp_path / "reference.json").write_text(json.dumps(REFERENCE))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(coco_results, "PIECE_BYTES", piece)
        quick = outcome(tmp_path, json.dumps(boxes, indent=indent, ensure_ascii=False))
        if all("note" not in box and box["bbox"][2] >= 0 for box in boxes):
            assert coco_results.usual_results(tmp_path / "results.json").shape == (7, len(boxes))
    assert quick == outcome(tmp_path, json.dumps({"annotations": boxes}))


def shifted_files(folder, seed, shift):
    """Twelve classes, some rare. Scores tie, images are out of order, and no area is a box's."""
    random = np.random.default_rng(seed)
    ids = [1, 2, 4, 5, 6, 7, 8, 9, 10, 11, 14, 15]
    images = random.permutation(60).tolist()
    objects = [
        {
            "image_id": image,
            "category_id": ids[min(int(random.exponential(3)), 11)],
            "bbox": [150 * place, 10, *random.integers(20, 130, 2).tolist()],
            "area": int(random.integers(100, 16000)),
        }
        for image in images
        for place in range(3)
    ]
    marks = [
        {
            "image_id": each["image_id"],
            "category_id": shift(ids, each["category_id"]),
            "bbox": (each["bbox"] + random.integers(0, 8, 4)).tolist(),
            "score": int(random.integers(1, 4)) / 4,
        }
        for each in objects
    ]
    reference = {
        "images": [{"id": image, "file_name": f"图{image}.png"} for image in images],
        "categories": [{"id": key, "name": f"Class {key}"} for key in ids],
        "annotations": objects,
    }
    folder.mkdir()
    (folder / "reference.json").write_text(json.dumps(reference))
    (folder / "results.json").write_text(json.dumps(marks))
    return folder / "reference.json", folder / "results.json"


@pytest.mark.parametrize(
    "shift",
    [
        lambda _, key: key - 1,
        lambda _, key: key + 1,
        lambda ids, key: ids.index(key),
        lambda ids, key: ids.index(key) + 1,
    ],
    ids=["lower", "higher", "places", "places from 1"],
)
@pytest.mark.parametrize("seed", range(2))
def test_the_map_that_a_refusal_gives_restores_every_figure(tmp_path, seed, shift):
    clean = api.quick_coco(
        *shifted_files(tmp_path / "clean", seed, lambda _, key: key), bootstrap=0
    )
    files = shifted_files(tmp_path / "shifted", seed, shift)
    with pytest.raises(Rejected, match="category ids") as refused:
        api.quick_coco(*files, bootstrap=0)
    names = dict(re.findall(r"--prediction-map .(\w+)=(Class \d+)", str(refused.value)))
    mended = api.quick_coco(*files, bootstrap=0, prediction_names=names)
    assert mended.values == pytest.approx(clean.values, abs=1e-12)


@pytest.mark.parametrize("name", [None, "{}", "图{}", "图{}.png"])
def test_a_map_changes_no_case_count_or_figure(tmp_path, name):
    files = shifted_files(tmp_path / "files", 0, lambda _, key: 30 if key == 9 else key)
    cases = name and tmp_path / "cases.csv"
    if cases:
        cases.write_text("\n".join(["case_id", *map(name.format, range(65))]), encoding="utf-8")
    direct = api.quick_coco(*files, cases=cases, bootstrap=20)
    drafted = api.quick_coco(*files, cases=cases, bootstrap=20, names={"Class 1": "cyst"})
    assert drafted.values == pytest.approx(direct.values, abs=1e-12)
    assert drafted.counts == direct.counts and direct.counts["unknown_category"]
    assert api.compare({"direct": direct, "drafted": drafted}).comparisons


@pytest.mark.parametrize("seed", range(3))
def test_a_further_class_is_no_renumbering(tmp_path, seed):
    files = shifted_files(tmp_path / "files", seed, lambda _, key: 3 if key == 9 else key)
    assert api.quick_coco(*files, bootstrap=0).values["coco_map50"] > 0.5
    assert api.quick_lesions(*files, hit="iou=0.5", classes=True, bootstrap=0).counts["tp"] > 140


def test_lesions_that_are_numbered_from_1_over_gaps_are_refused(tmp_path):
    files = shifted_files(tmp_path / "files", 0, lambda ids, key: ids.index(key) + 1)
    with pytest.raises(Rejected, match="category ids"):
        api.quick_lesions(*files, hit="iou=0.5", classes=True, bootstrap=0)


def advice(refused):
    return dict(re.findall(r"--prediction-map .(\d+)=(Class \d+)", str(refused.value)))


def from_1(ids, key):
    return ids.index(key) + 1


def same(_, key):
    return key


IDS = [1, 2, 4, 5, 6, 7, 8, 9, 10, 11, 14, 15]
WAYS_IN = [api.quick_coco, partial(api.quick_lesions, hit="iou=0.5", classes=True)]


@pytest.mark.parametrize("score", WAYS_IN)
@pytest.mark.parametrize("target", ["Class {}", "{}"])
@pytest.mark.parametrize("seed", range(2))
def test_a_map_may_name_the_results_numbers_and_the_reference_ids(tmp_path, seed, target, score):
    numbers = dict(zip(IDS, np.random.default_rng(seed).permutation(12).tolist(), strict=True))
    clean = score(*shifted_files(tmp_path / "clean", seed, same), bootstrap=0)
    files = shifted_files(tmp_path / "files", seed, lambda _, key: numbers[key])
    names = {str(number): target.format(key) for key, number in numbers.items()}
    assert score(*files, bootstrap=0, prediction_names=names).values == pytest.approx(clean.values)
    with pytest.raises(WrongUsage, match="both sides have"):
        score(*files, bootstrap=0, names=names)


@pytest.mark.parametrize("score", WAYS_IN)
def test_another_model_s_map_is_refused_and_the_advice_undoes_it(tmp_path, score):
    files = shifted_files(tmp_path / "files", 0, same)
    names = {str(from_1(IDS, key)): f"Class {key}" for key in IDS}
    names |= {"14": "Class 14", "15": "Class 15"}
    with pytest.raises(Rejected, match="category ids") as refused:
        score(*files, bootstrap=0, prediction_names=names)
    mended = score(*files, bootstrap=0, prediction_names=names | advice(refused))
    assert mended.values == pytest.approx(score(*files, bootstrap=0).values)


@pytest.mark.parametrize("score", WAYS_IN)
@pytest.mark.parametrize("seed", range(3))
def test_a_weak_model_is_refused_only_if_it_is_renumbered(tmp_path, seed, score):
    clean, shifted = (shifted_files(tmp_path / way.__name__, seed, way) for way in (same, from_1))
    for _, results in (clean, shifted):
        results.write_text(json.dumps(json.loads(results.read_text())[::4]))
    with pytest.raises(Rejected, match="category ids") as refused:
        score(*shifted, bootstrap=0)
    mended = score(*shifted, bootstrap=0, prediction_names=advice(refused))
    assert mended.values == pytest.approx(score(*clean, bootstrap=0).values)


@pytest.mark.parametrize("score", WAYS_IN)
def test_a_gap_before_a_rare_last_class_is_found(tmp_path, score):
    reference, results = shifted_files(tmp_path / "files", 0, from_1)
    dataset, marks = (json.loads(path.read_text()) for path in (reference, results))
    dataset["categories"] = [{"id": key, "name": f"Class {key}"} for key in (1, 2, 4)]
    for at, (box, mark) in enumerate(zip(dataset["annotations"], marks, strict=True)):
        box["category_id"], mark["category_id"] = (1 + at % 2,) * 2 if at else (4, 3)
        mark["bbox"] = box["bbox"]
    reference.write_text(json.dumps(dataset))
    results.write_text(json.dumps(marks))
    with pytest.raises(Rejected, match="3=Class 4"):
        score(reference, results, bootstrap=0)


@pytest.mark.parametrize("seed", range(6))
def test_a_model_that_guesses_its_classes_is_scored(tmp_path, seed):
    random = np.random.default_rng(seed)
    files = shifted_files(tmp_path / "f", seed, lambda ids, _: int(random.choice(ids[: seed + 1])))
    assert api.quick_coco(*files, bootstrap=0).values["coco_map50"] < 0.3


@pytest.mark.parametrize("score", WAYS_IN)
@pytest.mark.parametrize("meant", ["drop", "Class 2", "fluid"])
@pytest.mark.parametrize("seed", range(2))
def test_a_map_of_both_sides_goes_with_one_of_numbers(tmp_path, seed, meant, score):
    score = partial(score, bootstrap=0, names={"Class 5": meant})
    clean = score(*shifted_files(tmp_path / "clean", seed, same)).values
    files = shifted_files(tmp_path / "files", seed, from_1)
    with pytest.raises(Rejected) as refused:
        score(*files)
    advised = dict(re.findall(r"--prediction-map .?(\d+)=(Class \d+|\w+)", str(refused.value)))
    for names in (advised, {str(from_1(IDS, key)): f"Class {key}" for key in IDS}):
        assert score(*files, prediction_names=names).values == pytest.approx(clean)


def test_a_number_that_a_renumbering_leaves_out_is_asked_for(tmp_path):
    files = shifted_files(tmp_path / "f", 0, lambda ids, key: 14 if key == 1 else from_1(ids, key))
    names = {str(from_1(IDS, key)): f"Class {key}" for key in IDS}
    with pytest.raises(WrongUsage, match="14=drop"):
        api.quick_coco(*files, bootstrap=0, prediction_names=names)
    assert api.quick_coco(*files, bootstrap=0, prediction_names=names | {"14": "drop"}).counts["tp"]
