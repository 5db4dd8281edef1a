"""A SEG's frames are placed by their own positions and thickness."""

import numpy as np
import pytest
from pydicom import Dataset, FileMetaDataset
from pydicom.pixels import pack_bits
from pydicom.uid import ExplicitVRLittleEndian, SegmentationStorage
from support.commands import lesionscore
from support.files import write_image

from lesionscore.formats.masks import read_labels

UPRIGHT, TILTED = [1, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0.965926, -0.258819]


def item(**fields):
    dataset = Dataset()
    dataset.update(fields)
    return dataset


def imported(folder, depths, *options, orientation=UPRIGHT, label_map=False, status=0, **measures):
    """A SEG with 100 voxels of 0.5 × 0.8 mm on each frame."""
    frames = np.zeros((len(depths), 16, 16), np.uint8)
    frames[:, 2:12, 3:13] = 1
    names = {0: "Rest", 1: "tumour"} if label_map else {1: "tumour"}
    code = item(CodeValue="85756007", CodingSchemeDesignator="SCT", CodeMeaning="Tissue")
    kinds = {
        "SegmentedPropertyCategoryCodeSequence": [code],
        "SegmentedPropertyTypeCodeSequence": [code],
    }
    bits = 8 if label_map else 1
    seg = item(
        SOPClassUID="1.2.840.10008.5.1.4.1.1.66.7" if label_map else SegmentationStorage,
        SOPInstanceUID="1.2.3",
        FrameOfReferenceUID="1.2.4",
        SegmentationType="LABELMAP" if label_map else "BINARY",
        SegmentSequence=[
            item(SegmentNumber=n, SegmentLabel=name, SegmentAlgorithmType="MANUAL", **kinds)
            for n, name in names.items()
        ],
        SharedFunctionalGroupsSequence=[
            item(
                PixelMeasuresSequence=[item(PixelSpacing=[0.5, 0.8], **measures)],
                PlaneOrientationSequence=[item(ImageOrientationPatient=orientation)],
                SegmentIdentificationSequence=[item(ReferencedSegmentNumber=1)],
            )
        ],
        PerFrameFunctionalGroupsSequence=[
            item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, z])]) for z in depths
        ],
        NumberOfFrames=len(depths),
        PhotometricInterpretation="MONOCHROME2",
        PixelData=frames.tobytes() if label_map else pack_bits(frames),
    )
    seg.update({"Rows": 16, "Columns": 16, "SamplesPerPixel": 1, "PixelRepresentation": 0})
    seg.update({"BitsAllocated": bits, "BitsStored": bits, "HighBit": bits - 1})
    seg.file_meta = FileMetaDataset(item(TransferSyntaxUID=ExplicitVRLittleEndian))
    seg.save_as(folder / "a.dcm", enforce_file_format=True)
    said = lesionscore(
        "import", "dicom-seg", "a.dcm", "--reviewed", *options, cwd=folder, status=status
    )
    return said if status else read_labels(next(folder.glob("t0*/masks/a.nii.gz"))).select()


@pytest.mark.parametrize(
    ("depths", "measures", "volume"),
    [
        ([13, 3], {"SliceThickness": 1}, 80),
        ([15], {"SliceThickness": 5}, 200),
        ([4.38, 3.75, 3.12, 2.5, 1.88], {"SliceThickness": 1, "SpacingBetweenSlices": 0.625}, 125),
        ([0, 1, 2, 7], {"SliceThickness": 1.25}, 160),
        ([0, 6, 12], {"SliceThickness": 5}, 720),
    ],
)
def test_the_step_between_slices(tmp_path, depths, measures, volume):
    mask = imported(tmp_path, depths, **measures)
    assert (mask.voxels, mask.volume) == (100 * len(depths), pytest.approx(volume))


def test_the_images_step_comes_before_the_thickness(tmp_path):
    write_image(tmp_path / "images" / "a.nii.gz", np.zeros((9, 16, 16), np.int16), (0.8, 0.5, 2))
    mask = imported(tmp_path, [2, 4], "--like", "images", SliceThickness=1)
    assert (mask.voxels, mask.volume) == (200, pytest.approx(160))


def test_a_tilt_is_named(tmp_path):
    assert "tilt of 15°" in imported(
        tmp_path, [3, 4, 5], orientation=TILTED, SliceThickness=1, status=3
    )


def test_a_label_maps_background_is_no_lesion(tmp_path):
    assert imported(tmp_path, [0, 1], label_map=True, SliceThickness=1).voxels == 200
