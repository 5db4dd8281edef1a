"""A stage's output: a folder for each item, which is made again only when its key changes."""

import errno
import os
import shutil
import traceback
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Literal

import msgspec

from lesionscore.errors import Failure, Problem, Rejected
from lesionscore.execution import WorkerKilled, content_key
from lesionscore.formats import records
from lesionscore.formats.documents import write_json
from lesionscore.formats.files import folder_sha256, write_atomically
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.entries import PackageFigures, Rejection
from lesionscore.repository.storage.ledger import merged_rejections
from lesionscore.repository.storage.recovery import RUN_MARK
from lesionscore.scoring.results.scores import InputKind

INDEX = "index.json"
LAST_INPUTS = "inputs.sha256"
KEPT_PROBLEMS = 1000


class Item(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What a stage made of one package or model. `absent` means this clone lacks its inputs."""

    status: Literal["ready", "rejected", "failed", "absent"]
    key: str | None = None  # of all that it was made from
    files: str | None = None  # the hash of its folder
    rejection: Rejection | None = None
    problems: list[Problem] = []
    error: str | None = None
    figures: PackageFigures | None = None

    @classmethod
    def verdict(cls, problems: list[Problem], of: InputKind, track: str, sha256: str) -> "Item":
        """Ready if there is no problem, and otherwise rejected."""
        if not problems:
            return cls(status="ready")
        rejection = Rejection(track=track, of=of, sha256=sha256, codes=Rejected(problems).codes)
        return cls(status="rejected", rejection=rejection, problems=problems[:KEPT_PROBLEMS])


class Index(msgspec.Struct):
    """A stage's items by folder, and the package rejections, which every stage passes on."""

    items: dict[str, Item] = {}
    rejected_packages: list[Rejection] = []
    retry: str = ""  # see `fingerprint.Inputs`


def read_index(root: Path, stage: str) -> Index:
    """An index that is absent, or that another release wrote, is empty: its work is done again."""
    try:
        return records.decode((layout.stage_folder(root, stage) / INDEX).read_bytes(), Index)
    except (FileNotFoundError, msgspec.DecodeError):
        return Index()


def pipeline_rejections(root: Path) -> list[Rejection]:
    """What the last run of the pipeline rejected."""
    index = read_index(root, "bootstrap")
    of_models = (item.rejection for item in index.items.values() if item.rejection)
    return merged_rejections([*index.rejected_packages, *of_models])


def prune(top: Path, kept: Collection[str], first: str = layout.TRACK_FOLDERS) -> None:
    """Remove what belongs to no kept item, below the folders that match `first`."""
    for level in range(layout.RESULT_DEPTH, 0, -1):
        for folder in top.glob("/".join([first, *"*" * (level - 1)])):
            name = folder.relative_to(top).as_posix()
            is_kept = any(
                f"{item}/".startswith(f"{name}/") or name.startswith(f"{item}/") for item in kept
            )
            if folder.is_dir() and not is_kept:
                shutil.rmtree(folder)


def _built(build: Callable[[Path], Item], folder: Path) -> Item:
    """A fault with one item must not stop the others. A full disk or a wrong setting stops all."""
    try:
        return build(folder)
    except WorkerKilled as killed:
        return Item(status="failed", error=str(killed))
    except Failure:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        return Item(status="failed", error=traceback.format_exc())


class StageFolder:
    """A stage's output folder. It reuses the items whose inputs have not changed."""

    def __init__(self, root: Path, stage: str, inputs: object) -> None:
        self.folder = layout.stage_folder(root, stage)
        self.index = Index()
        self.computed = 0
        self._before = read_index(root, stage).items
        self._inputs = content_key(inputs)
        self._working_on = root / layout.WORKING_ON
        self._last_inputs = self.folder / LAST_INPUTS
        # DVC starts a stage on unchanged inputs only when forced, and then nothing may be skipped.
        is_unchanged = self._last_inputs.is_file() and self._last_inputs.read_text() == self._inputs
        if is_unchanged and RUN_MARK not in os.environ:
            self._before = {}

    def make(
        self,
        name: str,
        source: str,
        key: str,
        build: Callable[[Path], Item],
        folder: Path | None = None,
    ) -> Item:
        """The stored item, if its key and files are unchanged. Otherwise `build` makes it.

        If that kills this process, the run learns which stored folder, the `source`, did it.
        """
        folder = folder or self.folder / name
        item = self._before.get(name)
        is_current = item is not None and item.key == key and item.status != "failed"
        if not (item and is_current and folder.is_dir() and folder_sha256(folder) == item.files):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            write_atomically(self._working_on, source)
            try:
                item = _built(build, folder)
            except Exception:
                self._working_on.unlink()
                raise
            self._working_on.unlink()
            item.key = key
            item.files = folder_sha256(folder)
            self.computed += 1
        self.index.items[name] = item
        return item

    def close(self) -> None:
        """Remove the items that are no longer current, and write the index."""
        prune(self.folder, self.index.items, "*")
        write_json(self.folder / INDEX, self.index, keeps_facts=True)
        self._last_inputs.write_text(self._inputs)
