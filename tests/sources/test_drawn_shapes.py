"""COCO and LabelMe files as their tools write and draw them."""

import base64
import json
from io import BytesIO

import pytest
from PIL import Image
from support.commands import lesionscore

from lesionscore import api
from lesionscore.formats.masks import read_labels

SQUARE = [4, 6, 14, 6, 14, 16, 4, 16]


@pytest.mark.parametrize(
    "odd",
    [
        {"bbox": [4, 6, 10, 10], "segmentation": [[]]},
        {"segmentation": [SQUARE]},
        {"bbox": [], "segmentation": [SQUARE], "area": None},
        {"bbox": [4, 6, 10, 10], "iscrowd": None},
    ],
)
def test_a_coco_lesion_is_kept(tmp_path, odd):
    where = {"image_id": 1, "category_id": 1}
    dataset = {
        "images": [{"id": 1, "file_name": "a.png", "width": 32, "height": 32}],
        "categories": [{"id": 1, "name": "mass"}],
        "annotations": [where | odd],
    }
    (tmp_path / "coco.json").write_text(json.dumps(dataset))
    (tmp_path / "found.json").write_text(json.dumps([where | {"bbox": [4, 6, 10, 10], "score": 1}]))
    assert api.quick_coco(tmp_path / "coco.json", tmp_path / "found.json", bootstrap=0).values[
        "coco_map"
    ] == pytest.approx(1)
    lesionscore("import", "coco", "coco.json", "--track", "masks", "--map", "mass=1", cwd=tmp_path)
    assert read_labels(next(tmp_path.glob("t0*/masks/a.png"))).select().voxels == 100

    (tmp_path / "found.json").write_text(json.dumps([where | {"score": float("nan")}]))
    with pytest.raises(api.Rejected, match='NaN for "score"'):
        api.quick_coco(tmp_path / "coco.json", tmp_path / "found.json")


def drawn(folder, *shapes):
    (folder / "a.json").write_text(
        json.dumps({"shapes": shapes, "imageWidth": 32, "imageHeight": 32})
    )
    lesionscore("import", "labelme", "a.json", "--track", "masks", "--map", "mass=1", cwd=folder)
    return read_labels(next(folder.glob("t0*/masks/a.png"))).select()


def test_a_masks_fractional_corner_is_rounded(tmp_path):
    patch = BytesIO()
    Image.new("L", (3, 2), 1).save(patch, "PNG")
    shape = {"label": "mass", "shape_type": "mask", "points": [[4.7, 6.2], [6.7, 7.2]]}
    mask = drawn(tmp_path, shape | {"mask": base64.b64encode(patch.getvalue()).decode()})
    assert mask.bounds.tolist() == [[5, 6, 0], [7, 7, 0]]


def test_a_background_shape_erases_what_was_drawn_before_it(tmp_path):
    def rectangle(label, low, high):
        return {"label": label, "shape_type": "rectangle", "points": [[low, low], [high, high]]}

    shapes = rectangle("mass", 0, 10), rectangle("_background_", 2, 8), rectangle("mass", 4, 6)
    assert drawn(tmp_path, *shapes).voxels == 100 - 36 + 4
