"""Images of the sizes that hospitals have, each with a small lesion that no label holds."""

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

CT_SPACING = (0.7, 0.7, 0.6)
CT_ORIGIN = (-179.2, -179.2, -300.0)
LESION_HU = 47


def chest_slices(depth, lesions):
    """Two lungs in a body, with noise. `lesions` has each one's centre and diameter, in mm."""
    x, y = np.meshgrid(*(CT_ORIGIN[axis] + CT_SPACING[axis] * np.arange(512) for axis in (0, 1)))
    plain = np.where(np.hypot(x / 170, y / 130) < 1, 30, -1000)
    plain[np.hypot((np.abs(x) - 80) / 62, y / 95) < 1] = -830
    noise = np.random.default_rng(0).integers(-20, 21, (8, 512, 512))
    for z in range(depth):
        values = (plain + noise[z % 8]).astype(np.int16)
        for (at_x, at_y, at_z), diameter in lesions:
            squared = (diameter / 2) ** 2 - (CT_ORIGIN[2] + CT_SPACING[2] * z - at_z) ** 2
            if squared > 0:
                values[(x - at_x) ** 2 + (y - at_y) ** 2 < squared] = LESION_HU
        yield values


def write_ct_series(folder, depth, lesions):
    """As a scanner writes it: unsigned values with an intercept, and many tags."""
    folder.mkdir(parents=True)
    data = Dataset()
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    data.SpecificCharacterSet, data.PatientName, data.Modality = "ISO_IR 192", "张三", "CT"
    data.SOPClassUID, data.SeriesInstanceUID = CTImageStorage, generate_uid()
    private = data.private_block(0x0019, "SCANNER", create=True)
    for element in range(80):
        private.add_new(element, "DS", str(element))
    data.ImageOrientationPatient, data.PixelSpacing = [1, 0, 0, 0, 1, 0], list(CT_SPACING[:2])
    data.RescaleIntercept, data.RescaleSlope = -1024, 1
    for z, values in enumerate(chest_slices(depth, lesions)):
        data.ImagePositionPatient = [*CT_ORIGIN[:2], round(CT_ORIGIN[2] + CT_SPACING[2] * z, 3)]
        data.set_pixel_data((values + 1024).astype(np.uint16), "MONOCHROME2", 16)
        data.save_as(folder / f"IM{z * 7 % depth:05}", enforce_file_format=True)
