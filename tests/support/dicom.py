"""Small DICOM files: a CT series, structures, and measurement reports."""

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

FRAME, PATIENT = "1.2.4", "Zhangsanfeng^Test"


def item(**fields):
    dataset = Dataset()
    dataset.update(fields)
    return dataset


def save(path, **fields):
    dataset = item(**{"SOPInstanceUID": "1.2.3", "PatientName": PATIENT, **fields})
    dataset.SpecificCharacterSet = "ISO_IR 192"
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_series(folder, array, spacing, origin=(0, 0, 0), series="1.2.5", of_slice=None):
    """`of_slice` gives each slice's own fields. The files' names are in no useful order."""
    for z, plane in enumerate(array):
        fields = {
            "SOPClassUID": uid.CTImageStorage,
            "SOPInstanceUID": f"{series}.{z + 1}",
            "Modality": "CT",
            "SeriesInstanceUID": series,
            "FrameOfReferenceUID": FRAME,
            "ImagePositionPatient": [*origin[:2], origin[2] + z * spacing[2]],
            "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
            "PixelSpacing": [spacing[1], spacing[0]],
            "SliceThickness": spacing[2],
            "Rows": plane.shape[0],
            "Columns": plane.shape[1],
            "SamplesPerPixel": 1,
            "PhotometricInterpretation": "MONOCHROME2",
            "BitsAllocated": 16,
            "BitsStored": 16,
            "HighBit": 15,
            "PixelRepresentation": 1,
            "PixelData": plane.astype("<i2").tobytes(),
        }
        save(
            folder / f"IM{series[-1]}{len(array) - z}", **fields | (of_slice(z) if of_slice else {})
        )
    return folder


def rectangle(left, top, right, bottom, z):
    return np.array([[left, top, z], [right, top, z], [right, bottom, z], [left, bottom, z]], float)


def write_rtstruct(path, structures, series="1.2.5", slices=None):
    """`structures` has each name's contours, as points in mm. `slices` has each z's image."""
    images = {
        z: item(ReferencedSOPClassUID=uid.CTImageStorage, ReferencedSOPInstanceUID=image)
        for z, image in (slices or {}).items()
    }
    of_series = item(SeriesInstanceUID=series, ContourImageSequence=list(images.values()))
    study = item(RTReferencedSeriesSequence=[of_series])
    return save(
        path,
        SOPClassUID=uid.RTStructureSetStorage,
        Modality="RTSTRUCT",
        RTROIObservationsSequence=[],
        ReferencedFrameOfReferenceSequence=[
            item(FrameOfReferenceUID=FRAME, RTReferencedStudySequence=[study])
        ],
        StructureSetROISequence=[
            item(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=FRAME)
            for number, name in enumerate(structures, 1)
        ],
        ROIContourSequence=[
            item(
                ReferencedROINumber=number,
                ContourSequence=[_contour(each, images) for each in contours],
            )
            for number, contours in enumerate(structures.values(), 1)
        ],
    )


def _contour(points, images):
    return item(
        ContourImageSequence=[images[points[0][2]]] if images else [],
        ContourGeometricType="POINT" if len(points) == 1 else "CLOSED_PLANAR",
        NumberOfContourPoints=len(points),
        ContourData=[f"{number:.4f}" for number in np.ravel(points)],
    )


def code(value, meaning):
    return [item(CodeValue=value, CodingSchemeDesignator="DCM", CodeMeaning=meaning)]


def number(concept, meaning, value, unit):
    measured = item(NumericValue=f"{value:.6g}", MeasurementUnitsCodeSequence=code(unit, unit))
    return item(
        ValueType="NUM",
        ConceptNameCodeSequence=code(concept, meaning),
        MeasuredValueSequence=[measured],
    )


def group(shape, points, diameter=None, score=None, image=None, name="Nodule"):
    region = item(
        ValueType="SCOORD" if image else "SCOORD3D",
        GraphicType=shape,
        GraphicData=list(map(float, points)),
    )
    if image:
        source = item(
            ValueType="IMAGE", ReferencedSOPSequence=[item(ReferencedSOPInstanceUID=image)]
        )
        region.ContentSequence = [source]
    finding = item(
        ValueType="CODE",
        ConceptNameCodeSequence=code("121071", "Finding"),
        ConceptCodeSequence=code("1", name),
    )
    content = [finding, region, item(ValueType="TEXT", TextValue=PATIENT)]
    if diameter is not None:
        content.append(number("81827009", "Diameter", diameter, "mm"))
    if score is not None:
        content.append(number("111012", "Certainty of Finding", 100 * score, "%"))
    return item(
        ValueType="CONTAINER",
        ConceptNameCodeSequence=code("125007", "Measurement Group"),
        ContentSequence=content,
    )


def write_report(path, groups):
    return save(
        path,
        SOPClassUID=uid.Comprehensive3DSRStorage,
        Modality="SR",
        ConceptNameCodeSequence=code("126000", "Imaging Measurement Report"),
        ContentSequence=[item(ValueType="CONTAINER", ContentSequence=groups)],
    )
