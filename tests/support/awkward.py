"""Pairs of masks that are read wrongly without care. Each writer fills a folder with both sides."""

import nibabel
import numpy as np
import SimpleITK as sitk
import tifffile
from imagecodecs import png_encode
from PIL import Image

AFFINE = np.array([[0.7, 0, 0, -110], [0, 0.9, 0, 85], [0, 0, 2.5, -320], [0, 0, 0, 1]])


def block(first=3, last=7, label=1):
    """Indexed (x, y, z), as NiBabel has it. Each slice holds 100 voxels."""
    array = np.zeros((32, 28, 12), np.uint8)
    array[8:18, 6:16, first:last] = label
    return array


def nifti(path, array, affine=AFFINE, sform=None, stored_as=None):
    image = nibabel.Nifti1Image(array, affine)
    if sform is not None:
        image.set_qform(affine, 1)
        image.set_sform(sform, 2)
    if stored_as:
        image.set_data_dtype(stored_as)
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(image, path)


def segmentation(path, array, names):
    image = sitk.GetImageFromArray(array.T)
    image.SetMetaData("Segmentation_MasterRepresentation", "Binary labelmap")
    for number, name in enumerate(names):
        for key, value in {"Name": name, "LabelValue": number + 1, "Layer": 0}.items():
            image.SetMetaData(f"Segment{number}_{key}", str(value))
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, path, useCompression=True)


def cropped_reference(folder):
    cropped = AFFINE @ nibabel.affines.from_matvec(np.eye(3), [0, 0, 3])
    nifti(folder / "reference/a.nii.gz", block()[..., 3:7], cropped)
    nifti(folder / "prediction/a.nii.gz", block() + block(0, 1) + block(10, 11))


def second_transform(folder):
    tilted, moved = AFFINE.copy(), AFFINE.copy()
    tilted[1, 2], moved[:3, 3] = 0.67, (-104, 88, -318)
    for case, other in {"tilt": tilted, "registration": moved}.items():
        for number, kept in enumerate((other, AFFINE)):
            nifti(folder / f"reference/{case}{number}.nii.gz", block(), sform=other)
            nifti(folder / f"prediction/{case}{number}.nii.gz", block(), kept)


def rescaled_labels(folder):
    labels = block() + block(8, 9, 2)
    nifti(folder / "reference/a.nii.gz", labels)
    nifti(folder / "prediction/a.nii.gz", labels.astype(float), stored_as=np.uint8)


def ignore_label(folder):
    for case, truth in {"a": block(0, 12), "b": block(0, 0)}.items():
        predicted = truth.copy()
        predicted[25:30, 20:25, 5:7] = 1
        truth[..., [0, 1, 3, 5, 6, 7, 10]] = 255
        nifti(folder / f"reference/{case}.nii.gz", truth)
        nifti(folder / f"prediction/{case}.nii.gz", predicted)


def segment_order(folder):
    for side, case, is_turned in (
        ("reference", "a", 0),
        ("reference", "b", 1),
        ("prediction", "a", 1),
        ("prediction", "b", 1),
    ):
        labels = block(label=1 + is_turned) + block(8, 10, 2 - is_turned)
        names = ["肾", "tumour"][:: -1 if is_turned else 1]
        segmentation(folder / f"{side}/{case}.seg.nrrd", labels, names)


def empty_slicer_file(folder):
    nothing = np.zeros((1, 1, 1), np.uint8)
    for case, sides in {
        "a": (block(), block()),
        "b": (block(), nothing),
        "c": (nothing, block()),
        "d": (nothing, nothing),
    }.items():
        for side, array in zip(("reference", "prediction"), sides, strict=True):
            segmentation(folder / f"{side}/{case}.seg.nrrd", array, ["tumour"])


def folder_per_case(folder):
    for side, end in (("reference", 5), ("prediction", 9)):
        for case in ("a", "病例 b"):
            nifti(folder / f"{side}/{case}/Liver.nii.gz", block(0, 12))
            nifti(folder / f"{side}/{case}/肿瘤.nii.gz", block(3, end))


def pictures(folder):
    for side, left in (("reference", 10), ("prediction", 15)):
        shape, own = np.zeros((64, 64), bool), folder / side
        shape[20:30, left : left + 10] = True
        own.mkdir(parents=True)
        tifffile.imwrite(own / "boolean.tif", shape)
        tifffile.imwrite(own / "white_is_zero.tif", shape.astype("u1"), photometric="miniswhite")
        tifffile.imwrite(own / "64_bits.tif", shape.astype("i8"), compression="lzw")
        tifffile.imwrite(
            own / "three_slices.tif",
            np.array([shape] * 3, "u1"),
            photometric="rgb",
            planarconfig="separate",
        )
        (own / "rgb16.png").write_bytes(png_encode(np.dstack([shape.astype("u2")] * 3)))
        for name, indices in {"white_first": ~shape, "black_on_white": shape}.items():
            picture = Image.fromarray(indices.astype("u1")).convert("P")
            picture.putpalette([255, 255, 255, 0, 0, 0])
            picture.save(own / f"{name}.png")


def white_background(folder):
    for side, cup in (("reference", 10), ("prediction", 5)):
        pixels = np.full((64, 64), 255, np.uint8)
        pixels[20:45, 20:45] = 128
        pixels[25:35, 25 : 25 + cup] = 0
        (folder / side).mkdir(parents=True)
        Image.fromarray(pixels).save(folder / side / "a.png")


# Each writer, its options for `import` and for `quick_masks`, and the right `mean_dice`.
PAIRS = {
    "cropped_reference": (cropped_reference, [], {}, 0.8),
    "second_transform": (second_transform, [], {}, 1),
    "rescaled_labels": (rescaled_labels, [], {}, 1),
    "ignore_label": (ignore_label, ["--ignore", "255"], {"ignore": 255}, 1),
    "segment_order": (segment_order, [], {}, 1),
    "empty_slicer_file": (empty_slicer_file, [], {}, 1 / 3),
    "folder_per_case": (folder_per_case, [], {}, 0.75),
    "pictures": (pictures, [], {}, 0.5),
    "white_background": (
        white_background,
        ["--map", "0=2"],
        {"groups": {"cup": [0]}},
        (2 / 3 + 21 / 22) / 2,
    ),
}
