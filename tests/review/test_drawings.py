"""A mask goes out to be drawn, and comes back on its item."""

import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from support.commands import lesionscore
from support.files import painted, write_image, write_package
from support.reviewing import numbers, pushed_draft, queued

from lesionscore import api
from lesionscore.errors import Rejected, WrongUsage
from lesionscore.formats.masks import read_labels

GRID = {
    "spacing": (0.8, 0.8, 2),
    "origin": (-20, 10, 5),
    "direction": (-1, 0, 0, 0, -1, 0, 0, 0, 1),
}
BLOCKS = [(1, [[2, 12, 2, 12, 2, 8]]), (2, [[20, 30, 20, 30, 2, 8]])]


def with_masks(tmp_path, as_own_files):
    package = write_package(tmp_path, "kidney", [{"case_id": "a"}], cases=["a", "b"], sealed=False)
    (package / "lesions.json").unlink()
    lines = ["case_id,lesion_id,status,label,mask"]
    for label, blocks in BLOCKS:
        name = f"masks/own-{label}.nii.gz"
        lines.append(f"a,{label},reviewed," + (f",{name}" if as_own_files else f"{label},"))
        if as_own_files:
            write_image(package / name, painted((48, 48, 16), [(1, blocks)]), **GRID)
    if not as_own_files:
        write_image(package / "masks" / "a.nii.gz", painted((48, 48, 16), BLOCKS), **GRID)
    (package / "lesions.csv").write_text("\n".join(lines))
    api.seal(package)
    repository = queued(tmp_path, package)
    image = repository.root / "images" / "kidney" / "validation" / "a.nii.gz"
    write_image(image, np.arange(48 * 48 * 16, dtype=np.int32).reshape(16, 48, 48), **GRID)
    return repository


def unpacked(repository, number, folder):
    lesionscore("review", "to-draw", 1, number, "--out", f"{folder}.zip", cwd=repository.root)
    shutil.unpack_archive(f"{folder}.zip", folder.parent)
    return {path.name.partition(".")[0]: sitk.ReadImage(path) for path in folder.glob("*.nii.gz")}


@pytest.mark.parametrize("as_own_files", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_no_queue_closes_until_its_masks_are_drawn(tmp_path, as_own_files):
    repository = with_masks(tmp_path, as_own_files)
    reviews = repository.reviews
    items = numbers(reviews)
    reviews.answer(1, items["a", "1"], "r", {"answer": "redraw"})
    reviews.answer(1, items["a", "2"], "r", {"answer": "not_a_lesion"})
    missed = {"answer": "missed_lesion", "x": -52, "y": 2, "z": 25, "diameter": 6}
    reviews.answer(1, items["a", "1"], "r", missed)
    package = pushed_draft(repository, tmp_path / "v2")
    assert package.lesions["lesion_id"].to_list() == ["1"]
    assert [len(read_labels(path).masks) for path in package.root.glob("masks/*")] == [1]
    assert [each.action for each in reviews.changes(reviews.get(1))] == ["to_draw"] * 2

    found = unpacked(repository, 3, tmp_path / "found")
    assert found["image"][40, 10, 10] == 40 + 48 * (10 + 48 * 10) and found["marks"][40, 10, 10]
    assert found["image"].GetOrigin() == found["marks"].GetOrigin() == GRID["origin"]
    own = unpacked(repository, items["a", "1"], tmp_path / "own")["mask"]
    for mask, said in (
        (own, "handed out"),
        (found["marks"], "does not lie where"),
        (own | found["marks"], "1 of its 2 separate pieces"),
        (own * 0, "0 labels"),
    ):
        sitk.WriteImage(mask, tmp_path / "mask.nii.gz")
        with pytest.raises(Rejected, match=said):
            reviews.drawn(1, items["a", "1"], tmp_path / "mask.nii.gz")
    with pytest.raises(Rejected, match="handed out"):
        reviews.drawn(1, 3, tmp_path / "found" / "marks.nii.gz")
    found["marks"][40, 10, 10] = 0
    # Slicer crops a segmentation, and may turn its axes.
    for number, mask in ((3, found["marks"]), (items["a", "1"], own[:8, :, :])):
        sitk.WriteImage(sitk.DICOMOrient(mask, "LPS"), tmp_path / "结节.seg.nrrd")
        reviews.drawn(1, number, tmp_path / "结节.seg.nrrd")
    package = pushed_draft(repository, tmp_path / "v3")
    voxels = [6 * 10 * 6, int(sitk.GetArrayFromImage(found["marks"]).sum())]
    assert package.lesions["volume"].to_list() == pytest.approx(np.multiply(voxels, 0.8 * 0.8 * 2))
    assert package.lesions.select("x", "y", "z").row(1) == pytest.approx((-52, 2, 25), abs=0.1)
    (reader,) = (package.root / "readers").iterdir()
    assert reader.name.startswith("reviewer-") and "found-" in (reader / "lesions.csv").read_text()
    assert not reviews.is_open(reviews.get(1))
    with pytest.raises(WrongUsage, match="nothing to review"):
        reviews.new("kidney", source="readers", reviewers=["r"])
    if as_own_files:
        repository.erase(case="a", reason="consent")
        assert not list((repository.root / "data").rglob("*.nii.gz"))
