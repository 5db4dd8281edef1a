"""A stage's output: a folder for each item, which is made again only when its key changes."""

import errno
import os
import re
import shutil
import traceback
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec

from lesionscore.errors import Failure, Problem, Rejected
from lesionscore.execution import Runner, WorkerKilled, content_key
from lesionscore.formats import records
from lesionscore.formats.documents import write_json
from lesionscore.formats.files import folder_sha256, write_atomically
from lesionscore.messages import Message
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.entries import PackageFigures, Rejection
from lesionscore.repository.storage.ledger import merged_rejections
from lesionscore.repository.storage.params import Params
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
    above = {item[: slash.start()] for item in kept for slash in re.finditer("/", item)}

    def look_into(prefix: str) -> None:
        for entry in list(os.scandir(top / prefix)):
            name = prefix + entry.name
            if name in kept or not entry.is_dir() or not (prefix or fnmatchcase(name, first)):
                continue
            if name in above:
                look_into(f"{name}/")
            else:
                shutil.rmtree(entry.path)

    if top.is_dir():
        look_into("")


@dataclass(frozen=True)
class Job:
    """How to make one item. It may be sent to another process."""

    name: str
    source: str  # the stored folder that is to blame if the work kills its process
    key: str
    build: Callable[[Runner, Path], Item]
    folder: Path | None = None  # by default, that of its name in the stage's


def _built(job: Job, runner: Runner, folder: Path) -> Item:
    """A fault with one item must not stop the others. A full disk or a wrong setting stops all."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        item = job.build(runner, folder)
    except WorkerKilled as killed:
        item = Item(status="failed", error=str(killed))
    except Failure:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise
        item = Item(status="failed", error=traceback.format_exc())
    item.key = job.key
    item.files = folder_sha256(folder)
    return item


@contextmanager
def _blaming(root: Path, source: str) -> Iterator[None]:
    """If the block kills this process, the run learns which stored folder did it."""
    write_atomically(root / layout.WORKING_ON, source)
    try:
        yield
    except Exception:
        (root / layout.WORKING_ON).unlink()
        raise
    (root / layout.WORKING_ON).unlink()


def _built_on_one_core(root: Path, stage_process: int, job: Job) -> tuple[Item, int]:
    """The item, and how many cases' masks were read for it."""
    assert job.folder
    is_here = os.getpid() == stage_process
    with (
        _blaming(root, job.source) if is_here else nullcontext(),
        Runner(1, cache=root / layout.CACHE) as runner,
    ):
        return _built(job, runner, job.folder), runner.computed


def runner_for(root: Path, params: Params) -> Runner:
    """The site's workers, with this clone's cache."""
    return Runner(params.execution.workers, params.execution.scheduler, root / layout.CACHE)


class StageFolder:
    """A stage's output folder. It reuses the items whose inputs have not changed."""

    def __init__(self, root: Path, stage: str, inputs: object) -> None:
        self.folder = layout.stage_folder(root, stage)
        self.index = Index()
        self.computed = 0
        self.computed_cases = 0
        self._root = root
        self._before = read_index(root, stage).items
        self._inputs = content_key(inputs)
        self._last_inputs = self.folder / LAST_INPUTS
        # DVC starts a stage on unchanged inputs only when forced, and then nothing may be skipped.
        is_unchanged = self._last_inputs.is_file() and self._last_inputs.read_text() == self._inputs
        if is_unchanged and RUN_MARK not in os.environ:
            self._before = {}

    def make(self, job: Job, runner: Runner) -> Item:
        """The stored item, if its key and files are unchanged. Otherwise the job makes it."""
        if not self._reuse(job):
            self._build(job, runner)
        return self.index.items[job.name]

    def make_all(self, jobs: Sequence[Job], runner: Runner, *, has_case_work: bool) -> None:
        """Each worker gets whole items, unless few are due and their cases can be shared out."""
        due = [replace(job, folder=self._folder_of(job)) for job in jobs if not self._reuse(job)]
        done = 0
        if len(due) > 1 and not (has_case_work and len(due) < 2 * runner.width):
            # After a kill the rest are made one by one, so that only its cause fails.
            with suppress(WorkerKilled):
                build = partial(_built_on_one_core, self._root, os.getpid())
                for item, cases in runner.map(build, due, len(due), Message("Scoring models")):
                    self._keep(due[done], item, cases)
                    done += 1
        for job in due[done:]:
            self._build(job, runner)

    def _folder_of(self, job: Job) -> Path:
        return job.folder or self.folder / job.name

    def _reuse(self, job: Job) -> bool:
        item = self._before.get(job.name)
        if item is None or item.key != job.key or item.status == "failed":
            return False
        folder = self._folder_of(job)
        is_whole = folder.is_dir() and folder_sha256(folder) == item.files
        if is_whole:
            self.index.items[job.name] = item
        return is_whole

    def _build(self, job: Job, runner: Runner) -> None:
        before = runner.computed
        with _blaming(self._root, job.source):
            item = _built(job, runner, self._folder_of(job))
        self._keep(job, item, runner.computed - before)

    def _keep(self, job: Job, item: Item, cases: int) -> None:
        self.index.items[job.name] = item
        self.computed += 1
        self.computed_cases += cases

    def close(self) -> None:
        """Remove the items that are no longer current, and write the index."""
        prune(self.folder, self.index.items, "*")
        # The order in which items were made must not change the index's hash.
        self.index.items = dict(sorted(self.index.items.items()))
        write_json(self.folder / INDEX, self.index, keeps_facts=True)
        self._last_inputs.write_text(self._inputs)
