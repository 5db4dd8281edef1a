"""RTSTRUCT against itself and against masks, and the names of structures and labels."""

import shutil

import numpy as np
import pytest
import shapely
import SimpleITK as sitk
from scipy import ndimage
from support import dicom
from support.commands import lesionscore, read_json
from support.files import write_image

from lesionscore import api
from lesionscore.errors import Rejected
from lesionscore.formats.dicom_files import without_identity
from lesionscore.geometry import contours
from lesionscore.geometry.encoding import Voxels
from lesionscore.geometry.grid import Grid
from lesionscore.geometry.path_length import added_path

SPACING, ORIGIN, SHAPE = (0.8, 1.1, 3.0), (-20.0, 5.0, -9.0), (6, 30, 40)
# Each structure's first and last column and row.
BLOCKS = {"SpinalCord": (2, 8, 2, 8), "Lt Parotid": (12, 20, 4, 14), "PTV70": (25, 35, 15, 25)}


def outlines(left, right, top, bottom):
    corners = (
        np.array([[left - 0.5, top - 0.5], [right + 0.5, bottom + 0.5]]) * SPACING[:2] + ORIGIN[:2]
    )
    return [dicom.rectangle(*corners.ravel(), ORIGIN[2] + z * SPACING[2]) for z in (1, 2, 3)]


def as_rtstruct(folder, blocks, images=False):
    for case in "ab":
        dicom.write_rtstruct(
            folder / case / "RS.dcm", {name: outlines(*blocks[name]) for name in blocks}
        )
        if images:
            dicom.write_series(folder / case, np.zeros(SHAPE), SPACING, ORIGIN)
    return folder


def painted(blocks):
    array = np.zeros(SHAPE, np.uint8)
    for label, (left, right, top, bottom) in enumerate(blocks.values(), 1):
        array[1:4, top : bottom + 1, left : right + 1] = label
    return array


def as_segments(folder, blocks):
    image = sitk.GetImageFromArray(painted(blocks))
    image.SetSpacing(SPACING)
    image.SetOrigin(ORIGIN)
    for at, name in enumerate(blocks):
        image.SetMetaData(f"Segment{at}_Name", name)
        image.SetMetaData(f"Segment{at}_LabelValue", str(at + 1))
    folder.mkdir()
    for case in "ab":
        sitk.WriteImage(image, folder / f"{case}.seg.nrrd")
    return folder


def as_files(folder, blocks):
    for case in "ab":
        for name in blocks:
            write_image(
                folder / case / f"{name}.nii.gz", painted({name: blocks[name]}), SPACING, ORIGIN
            )
    return folder


def with_images(folder, blocks):
    return as_rtstruct(folder, blocks, images=True)


def score(*sides, **options):
    return api.quick_masks(*sides, bootstrap=0, workers=1, **options)


def dice_by_name(result):
    names = (name for name in result.values if name.startswith("label_") and name.endswith("_dice"))
    return {name[6:-5].lower(): result.values[name] for name in names}


def test_a_voxel_is_inside_if_its_centre_is():
    grid = Grid((25, 20, 1), (0.5, 2.0, 1.0), (-3.0, 1.0, 0.0))
    x, y = np.meshgrid(np.arange(25) * 0.5 - 3, np.arange(20) * 2.0 + 1)
    for seed in range(200):
        random = np.random.default_rng(seed)
        # Half of the outlines run through the centres themselves.
        points = random.uniform((-2, -2), (27, 22), (2, 6, 2))
        points = (points.round() if seed % 2 else points) * (0.5, 2.0) + (-3, 1)
        shapes = [shapely.MultiPoint(each).convex_hull for each in points]
        rings = [np.pad(shapely.get_coordinates(each), ((0, 0), (0, 1))) for each in shapes]
        found = contours.filled(rings[: 2 - seed % 2], grid).labelled().to_array()[0]
        inside = [shapely.contains_xy(each, x, y) for each in shapes]
        assert (found == (inside[0] if seed % 2 else inside[0] ^ inside[1])).all(), seed


@pytest.mark.parametrize("of_prediction", [as_rtstruct, as_segments, as_files])
@pytest.mark.parametrize("of_reference", [with_images, as_rtstruct, as_segments, as_files])
def test_names_pair_in_every_form(tmp_path, of_reference, of_prediction):
    reference = of_reference(tmp_path / "r", BLOCKS)
    theirs = {"Parotid_L": BLOCKS["Lt Parotid"], "spinal cord": BLOCKS["SpinalCord"]}
    prediction = of_prediction(tmp_path / "p", theirs)
    with pytest.raises(Rejected, match=r"(?i)--map Parotid_L=Lt_Parotid"):
        score(reference, prediction)
    names = {"Parotid_L": "Lt_Parotid"}
    assert dice_by_name(score(reference, prediction, names=names)) == {
        "spinalcord": 1,
        "lt_parotid": 1,
        "ptv70": 0,
    }
    assert score(reference, prediction, names=names | {"ptv 70": "drop"}).values["mean_dice"] == 1
    chosen = score(
        reference,
        prediction,
        names=names,
        labels=["Spinal Cord"],
        groups={"both": ["lt parotid", "PTV70"]},
    )
    assert dice_by_name(chosen) == {
        "spinalcord": 1,
        "both": pytest.approx(2 * 99 / (2 * 99 + 121), abs=0.01),
    }


def test_against_a_numbered_map_with_names_from_a_file(tmp_path):
    reference = as_rtstruct(tmp_path / "r", {"BODY": (0, 39, 0, 29), **BLOCKS})
    for case in "ab":
        write_image(tmp_path / "p" / f"{case}.nii.gz", painted(BLOCKS), SPACING, ORIGIN)
    command = "quick", "masks", reference, tmp_path / "p", "--out", tmp_path / "out", "--workers", 1
    assert "--map 1=" in " ".join(lesionscore(*command, status=3).split())
    (tmp_path / "names.csv").write_text("1,spinal cord\n2,Lt Parotid\n3,PTV70\nBODY,drop\n")
    lesionscore(*command, "--map", tmp_path / "names.csv")
    assert read_json(tmp_path / "out/scores.json")["metrics"]["mean_dice"]["value"] == 1


def test_a_package_holds_no_name_and_scores_a_label_map(tmp_path):
    blocks = {**BLOCKS, "GTV zhangsanfeng": (1, 3, 20, 22), "PTV70 Zhangsanfeng": (1, 3, 25, 27)}
    package = api.import_files(
        with_images(tmp_path / "r", blocks), reviewed=True, out=tmp_path
    ).path
    for path in package.rglob("*"):
        assert (
            "zhangsan"
            not in (str(path) + (path.read_text("latin-1") if path.is_file() else "")).lower()
        )
    result = api.score(package, as_segments(tmp_path / "p", BLOCKS), bootstrap=0, workers=1)
    assert dice_by_name(result) == {
        "spinalcord": 1,
        "lt_parotid": 1,
        "ptv70": 1,
        "gtv": 0,
        "ptv70_5": 0,
    }


def test_two_structures_never_merge_by_their_spelling(tmp_path):
    folder = as_rtstruct(tmp_path / "r", {"PTV-3": BLOCKS["PTV70"], "PTV3": BLOCKS["SpinalCord"]})
    with pytest.raises(Rejected, match="would be one structure"):
        score(folder, folder)
    assert dice_by_name(score(folder, folder, names={"PTV-3": "inner", "PTV3": "outer"})) == {
        "inner": 1,
        "outer": 1,
    }


def test_the_added_path_length_by_brute_force():
    grid = Grid(SHAPE[::-1], SPACING)
    for seed in range(20):
        random = np.random.default_rng(seed)
        arrays = ndimage.uniform_filter(random.random((2, *SHAPE)), (0, 0, 5, 5)) > 0.53
        arrays[1, seed % 6] = False
        tolerance = [0, 1, 2.5][seed % 3]
        far = 0
        for ours, theirs in zip(*arrays, strict=True):
            ours, theirs = (each & ~ndimage.binary_erosion(each) for each in (ours, theirs))
            gaps = (
                ndimage.distance_transform_edt(~theirs, SPACING[1::-1]) if theirs.any() else np.inf
            )
            far += (ours & (gaps > tolerance + 1e-9)).sum()
        masks = (Voxels.of_array(each.astype(np.uint8), grid).labels().select() for each in arrays)
        assert added_path(*masks, tolerance) == pytest.approx(far * 0.95)


def test_a_missed_structure_has_all_its_outline_to_draw(tmp_path):
    sides = (
        with_images(tmp_path / "r", BLOCKS),
        as_rtstruct(tmp_path / "p", {"PTV70": BLOCKS["PTV70"]}),
    )
    values = score(*sides, metrics=["added_path_mm"]).values
    assert values["label_ptv70_added_path_mm"] == 0
    assert values["label_spinalcord_added_path_mm"] == pytest.approx(3 * 24 * 0.95)


def test_a_name_that_one_case_alone_has_stays_out_of_a_stored_result(tmp_path):
    folder = as_segments(tmp_path / "r", {"cord": BLOCKS["SpinalCord"]})
    for case in "cde":
        shutil.copy(folder / "a.seg.nrrd", folder / f"{case}.seg.nrrd")
    named = as_segments(tmp_path / "one", {"cord": BLOCKS["SpinalCord"], "GTV Li": BLOCKS["PTV70"]})
    shutil.copy(named / "a.seg.nrrd", folder)
    package = api.import_files(folder, reviewed=True, out=tmp_path).path
    assert dice_by_name(api.score(package, folder, bootstrap=0, workers=1)) == {"cord": 1, "2": 1}


def test_a_structure_that_is_not_scored_is_named_by_every_way_in(tmp_path):
    package = api.import_files(
        with_images(tmp_path / "r", BLOCKS), reviewed=True, out=tmp_path
    ).path
    prediction = with_images(tmp_path / "p", {**BLOCKS, "Couch": (0, 39, 28, 29)})
    result = api.score(package, prediction, bootstrap=0, workers=1)
    assert "unlisted_labels" in result.summary.flags
    for notes in (result.notes, api.check(prediction, package=package).notes):
        assert "no reference has couch, so it is not scored" in notes


@pytest.mark.parametrize(
    ("patient", "label", "kept"),
    [
        ("Li^Na=李^娜", "li_na_PTV", "PTV"),
        ("Li^Na=李^娜", "GTV李娜", "GTV"),
        ("Li^Na", "Linac couch", "Linac couch"),
        ("欧阳明华", "明华GTV", "GTV"),
        ("Smith^John", "PTV MRN778120", "PTV"),
        ("Smith^John", "smith", ""),
        ("Smith^John", "PTV_778120", "PTV"),
        ("Smith^John", "PTV mrn-778120", "PTV"),
        ("Li^Na", "linaPTV", "PTV"),
        ("Li^Na", "PTVLiNa", "PTV"),
        ("Li^Na", "LINAC", "LINAC"),
        ("boost^breast", "Breast boost", "Breast boost"),
    ],
)
def test_a_label_loses_the_patients_name_and_nothing_else(patient, label, kept):
    assert without_identity(dicom.item(PatientName=patient, PatientID="MRN778120"), label) == kept


def test_contours_without_images_take_the_packages_grid(tmp_path):
    reference, prediction = with_images(tmp_path / "r", BLOCKS), tmp_path / "p"
    for case in "ab":
        circle = shapely.get_coordinates(shapely.Point(3, 25).buffer(4.3))
        dicom.write_rtstruct(
            prediction / f"{case}.dcm", {"PTV70": [np.insert(circle, 2, z, 1) for z in (-6, -3)]}
        )
    package = api.import_files(reference, reviewed=True, out=tmp_path).path
    assert (
        api.score(package, prediction, bootstrap=0, workers=1).values
        == score(reference, prediction).values
    )
