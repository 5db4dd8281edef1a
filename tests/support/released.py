"""The repositories and results that earlier releases stored."""

import os
import re
import shutil
import tarfile
from pathlib import Path
from types import SimpleNamespace

from support.commands import ROOT, git


def unpacked(name, folder, release="0.1.0"):
    own = ROOT / "tests" / "released"
    source = own if name == "own" else Path(os.environ["LESIONSCORE_RELEASED"])
    with tarfile.open(source / f"{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / release


def cloned(name, folder, release="0.1.0"):
    sample = unpacked(name, folder, release)
    git("clone", "--quiet", "study.git", "clone", cwd=sample)
    remote = "['remote \"hidden\"']\n    url = ../../hidden\n    verify = True\n"
    (sample / "clone" / ".dvc" / "config.local").write_text(remote)
    if (sample / "site").exists():
        shutil.copytree(sample / "site", sample / "clone" / "site")
    return sample / "clone"


def logins(sample):
    found = re.findall(r"of (\S+) is: (\S+)\n.*\n(\S+)", (sample / "logins.txt").read_text())
    return {name: SimpleNamespace(password=word, token=token) for name, word, token in found}
