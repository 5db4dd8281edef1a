"""The quick way to read COCO's usual results gives what the general one does."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lesionscore import api
from lesionscore.errors import Rejected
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
    ids = [1, 2, 3, 4, 5, 7, 8, 9, 10, 11, 14, 15]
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
        "categories": [{"id": key, "name": f"class{key}"} for key in ids],
        "annotations": objects,
    }
    folder.mkdir()
    (folder / "reference.json").write_text(json.dumps(reference))
    (folder / "results.json").write_text(json.dumps(marks))
    return folder / "reference.json", folder / "results.json"


@pytest.mark.parametrize(
    "shift",
    [lambda _, key: key - 1, lambda _, key: key + 1, lambda ids, key: ids.index(key)],
    ids=["lower", "higher", "places"],
)
@pytest.mark.parametrize("seed", range(2))
def test_the_map_that_a_refusal_gives_restores_every_figure(tmp_path, seed, shift):
    clean = api.quick_coco(
        *shifted_files(tmp_path / "clean", seed, lambda _, key: key), bootstrap=0
    )
    files = shifted_files(tmp_path / "shifted", seed, shift)
    with pytest.raises(Rejected, match="category ids") as refused:
        api.quick_coco(*files, bootstrap=0)
    names = dict(re.findall(r"--prediction-map (\w+)=(\w+)", str(refused.value)))
    mended = api.quick_coco(*files, bootstrap=0, prediction_names=names)
    assert mended.values == pytest.approx(clean.values, abs=1e-12)


def test_a_list_of_cases_holds_with_a_map_as_without(tmp_path):
    files = shifted_files(tmp_path / "files", 0, lambda _, key: key)
    cases = tmp_path / "cases.csv"
    cases.write_text("case_id\n" + "\n".join(f"图{image}" for image in range(65)), encoding="utf-8")
    direct = api.quick_coco(*files, cases=cases, bootstrap=0)
    drafted = api.quick_coco(*files, cases=cases, bootstrap=0, names={"class1": "cyst"})
    shared = direct.values.keys() & drafted.values.keys()
    assert len(shared) >= 12
    assert {name: drafted.values[name] for name in shared} == pytest.approx(
        {name: direct.values[name] for name in shared}, abs=1e-12
    )
