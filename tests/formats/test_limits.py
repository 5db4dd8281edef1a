"""Input past a limit is refused by name, in a process that has 2 GB."""

import gzip
import json
import struct
import sys
import zipfile
import zlib

import nibabel
import numpy as np
import pytest
from support.commands import shell
from support.files import write_image, write_package, write_submission

from lesionscore import api

CHECK_ALL = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
from lesionscore import api
def said(path):
    try:
        return " ".join(map(str, api.check(path).voiding))
    except api.Rejected as rejected:
        return str(rejected)
print(json.dumps(list(map(said, sys.argv[1:]))))
"""


def huge_nifti():
    header = nibabel.Nifti1Header()
    header.set_data_shape((30000, 30000, 30000))
    return gzip.compress(header.binaryblock + bytes(4))


def huge_png():
    chunk = b"IHDR" + struct.pack(">IIBBBBB", 60000, 60000, 8, 0, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n"
        + struct.pack(">I", 13)
        + chunk
        + struct.pack(">I", zlib.crc32(chunk))
        + b"\0\0\0\1IDAT\0"
    )


def claiming_zip(path, size):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("lesions.csv", "x")
        archive.filelist[0].file_size = size
    return path


@pytest.mark.needs_linux
def test_each_limit(tmp_path):
    files = {
        "masks/a.nii.gz": (huge_nifti(), "past the limit"),
        "masks/a.png": (huge_png(), "a page has over"),
        "masks/a.nrrd": (
            b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 9000 9000 9000\nencoding: raw\n\n",
            "past the limit",
        ),
        "masks/a.mha": (
            b"NDims = 3\nDimSize = 9000 9000 9000\n"
            b"ElementType = MET_UCHAR\nElementDataFile = LOCAL\n",
            "past the limit",
        ),
        "cases.json": (b"[" * 10**6, "nested too deeply"),
        "cases.csv": (b"case_id\n" + b"a\n" * (10**7 + 1), "past the limit"),
        "cases.tsv": (
            b"case_id" + b"".join(b"\tc%d" % column for column in range(1001)) + b"\n",
            "past the limit",
        ),
        "cases.xlsx": (claiming_zip(tmp_path / "book", 2**30).read_bytes(), "past the limit"),
        "submission.yaml": (b"a: &a [x, x]\nb: &b [*a, *a]\n", "alias"),
    }
    paths, causes = [claiming_zip(tmp_path / "bomb.zip", 2**40)], ["past the limit"]
    for number, (name, (content, cause)) in enumerate(files.items()):
        paths.append(write_submission(tmp_path / str(number), "kidney"))
        (paths[-1] / "masks").mkdir()
        (paths[-1] / name).write_bytes(content)
        causes.append(cause)
    for said, cause in zip(
        json.loads(shell(sys.executable, "-c", CHECK_ALL, *paths, cwd=tmp_path)),
        causes,
        strict=True,
    ):
        assert cause in said


@pytest.mark.parametrize("member", ["../outside", "/absolute", "a\\..\\..\\outside", "C:/outside"])
def test_a_zip_member_never_leaves_the_folder(tmp_path, member):
    with zipfile.ZipFile(tmp_path / "s.zip", "w") as archive:
        archive.writestr(member, "x")
    with pytest.raises(api.Rejected, match="points outside"):
        api.check(tmp_path / "s.zip")


@pytest.mark.needs_linux
def test_neither_does_a_mask_path_or_a_link(tmp_path):
    package = write_package(tmp_path, "kidney", [{"blocks": [[1, 4, 1, 4, 1, 4]]}])
    submission = write_submission(
        tmp_path / "s", "kidney", [{"mask": f"../{package.name}/masks/a.nii.gz"}]
    )
    result = api.score(package, submission, bootstrap=0)
    assert (result.counts["tp"], result.counts["invalid_cases"]) == (0, 1)
    (submission / "masks").symlink_to(package / "masks")
    with pytest.raises(api.Rejected, match="it is a link"):
        api.check(submission)


def test_the_largest_real_volume_is_within_the_limits():
    assert (
        api.score_arrays(*[np.broadcast_to(np.uint8(0), (2000, 1024, 1024))] * 2, (1, 1, 1)) == {}
    )


def test_a_header_that_would_crash_itk_is_named_and_long_metadata_is_read(tmp_path):
    long = b"A" * 6000
    edits = [
        ("a.mha", b"NDims = 3", b"NDims = -1", True),
        ("a.mha", b"NDims = 3", b"NDims = 3\nNDims: 100", True),
        ("a.mha", b"NDims = 3", b"NDims = 3\nName = " + long, True),
        ("a.mha", b"NDims = 3", b"NDims = 3\nITK_FileNotes = " + long, False),
        ("a.nrrd", b"sizes: ", b"sizes: " + long, True),
        ("a.nrrd", b"sizes: ", b"# " + long + b"\nSegment0_Tags:=" + long + b"\nsizes: ", False),
    ]
    for number, (name, old, new, refused) in enumerate(edits):
        path = tmp_path / str(number) / name
        write_image(path, np.ones((2, 3, 4), np.uint8), (1, 2, 3))
        path.write_bytes(path.read_bytes().replace(old, new))
        if refused:
            with pytest.raises(api.Rejected, match=r"line \d+ of its header"):
                api.quick_masks(path.parent, path.parent)
        else:
            assert api.quick_masks(path.parent, path.parent).values["label_1_dice"] == 1
