"""A stage's output: a folder for each item, made again only when its key changes."""

import json
import os
import shutil
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from lesionscore.execution import content_key
from lesionscore.formats.documents import write_json
from lesionscore.formats.files import folder_sha256
from lesionscore.repository.storage.recovery import RUN_MARK

# Each item's `status` is ready, rejected, failed, or absent where its inputs are not in this checkout.
Item = dict[str, Any]
INDEX, LAST_INPUTS = "index.json", "inputs.sha256"


def read_index(root: Path, stage: str) -> dict[str, Item]:
    path = root / "work" / stage / INDEX
    index: dict[str, Item] = json.loads(path.read_bytes()) if path.is_file() else {}
    return index


def prune(top: Path, kept: Collection[str], depth: int, first: str = "t[0-9]-*") -> None:
    """Remove what belongs to no current item, below the folders that match `first`."""
    for level in range(depth, 0, -1):
        for folder in top.glob("/".join([first, *"*" * (level - 1)])):
            name = folder.relative_to(top).as_posix()
            if folder.is_dir() and not any(
                f"{item}/".startswith(f"{name}/") or name.startswith(f"{item}/") for item in kept
            ):
                shutil.rmtree(folder)


class StageFolder:
    def __init__(self, root: Path, stage: str, inputs: Any) -> None:
        self.stage, self.folder, self.items = stage, root / "work" / stage, dict[str, Item]()
        self._before, self._inputs = read_index(root, stage), content_key(inputs)
        self._last_inputs = self.folder / LAST_INPUTS
        # DVC starts a stage on unchanged inputs only when forced, and then nothing may be skipped.
        if (
            RUN_MARK not in os.environ
            and self._last_inputs.is_file()
            and self._last_inputs.read_text() == self._inputs
        ):
            self._before = {}
        self.computed = 0

    def make(
        self, name: str, key: str, build: Callable[[Path], Item], folder: Path | None = None
    ) -> Item:
        """The item as it was, if its key and its files are unchanged; else what `build` makes of an empty folder."""
        folder, item = folder or self.folder / name, self._before.get(name, {})
        if (
            item.get("key") != key
            or item["status"] == "failed"
            or not folder.is_dir()
            or folder_sha256(folder) != item.get("files")
        ):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            item = {**build(folder), "key": key, "files": folder_sha256(folder)}
            self.computed += 1
        self.items[name] = item
        return item

    def close(self) -> None:
        prune(self.folder, self.items, 4, "*")
        write_json(self.folder / INDEX, self.items)
        self._last_inputs.write_text(self._inputs)
