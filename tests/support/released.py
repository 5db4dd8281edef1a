"""The repositories and results that release 0.1.0 stored."""

import os
import tarfile
from pathlib import Path

from support.commands import ROOT, git


def unpacked(name, folder):
    own = ROOT / "tests" / "released"
    source = own if name == "own" else Path(os.environ["LESIONSCORE_RELEASED"])
    with tarfile.open(source / "0.1.0.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "0.1.0"


def cloned(name, folder):
    sample = unpacked(name, folder)
    git("clone", "--quiet", "study.git", "clone", cwd=sample)
    remote = "['remote \"hidden\"']\n    url = ../../hidden\n    verify = True\n"
    (sample / "clone" / ".dvc" / "config.local").write_text(remote)
    return sample / "clone"
