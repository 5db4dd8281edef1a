"""On Windows, the tests' own calls of SimpleITK cannot open their Chinese folder either."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import SimpleITK as sitk


def let_tests_write_images():
    """The product's own calls stay as they are, so that they fail if they pass such a path."""
    write, read = sitk.WriteImage, sitk.ReadImage

    def is_by_a_test():
        return not sys._getframe(2).f_globals["__name__"].startswith("lesionscore.")

    def write_anywhere(image, path, *arguments, **options):
        if not is_by_a_test():
            return write(image, path, *arguments, **options)
        path = Path(path)
        with TemporaryDirectory() as folder:
            stem, dot, ending = path.name.partition(".")
            plain = stem if stem.isascii() else "PLAIN"
            write(image, Path(folder, plain + dot + ending), *arguments, **options)
            for made in Path(folder).iterdir():
                data = made.read_bytes()
                if made.suffix in (".mhd", ".nhdr"):
                    data = data.replace(b"PLAIN", stem.encode())
                path.with_name(made.name.replace("PLAIN", stem)).write_bytes(data)
        return None

    def read_anywhere(path, *arguments, **options):
        if not is_by_a_test():
            return read(path, *arguments, **options)
        with TemporaryDirectory() as folder:
            copy = Path(folder, "plain." + Path(path).name.partition(".")[2])
            return read(shutil.copyfile(path, copy), *arguments, **options)

    sitk.WriteImage, sitk.ReadImage = write_anywhere, read_anywhere
