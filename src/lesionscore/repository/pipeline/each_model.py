"""What the stages from `resample` to `bootstrap` share: one step, for every current model."""

import logging
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from lesionscore.errors import Rejected
from lesionscore.execution import Runner, content_key
from lesionscore.formats.files import folder_sha256
from lesionscore.inputs.contents import Package, Submission
from lesionscore.messages import Message
from lesionscore.repository.pipeline.stage_folder import (
    Index,
    Item,
    Job,
    StageFolder,
    read_index,
    runner_for,
)
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.params import (
    CurrentPackage,
    CurrentSubmission,
    Params,
    load_params,
)

log = logging.getLogger(__name__)

STAGES = ("validate", "resample", "match", "metrics", "bootstrap")
READING_MASKS = ("resample", "metrics")


def package_item(entry: CurrentPackage) -> str:
    """A package's name among the items of `validate`."""
    return f"packages/{entry.set}/{entry.name}"


class ValidatedPackages:
    """The packages as `validate` left them. Each is loaded once."""

    def __init__(self, root: Path, token: str = "") -> None:
        self._root = root
        self._token = token or secrets.token_hex(8)
        self._loaded = dict[CurrentPackage, Package]()

    def __reduce__(self) -> tuple[object, ...]:
        """A worker loads its own, and keeps them for its next job of this stage."""
        return _of_this_worker, (self._root, self._token)

    def load(self, entry: CurrentPackage) -> Package:
        """The package as the `validate` stage stored it. Each is loaded only once."""
        if entry not in self._loaded:
            folder = layout.stage_folder(self._root, "validate") / package_item(entry)
            self._loaded[entry] = Package.load(folder, self._root / entry.path)
        return self._loaded[entry]


@lru_cache(maxsize=1)
def _of_this_worker(root: Path, token: str) -> ValidatedPackages:
    return ValidatedPackages(root, token)


@dataclass(frozen=True)
class Model:
    """One model on one set."""

    root: Path
    params: Params
    entry: CurrentSubmission
    package: Package
    runner: Runner

    def output_of(self, stage: str) -> Path:
        """The folder of this model's output from a stage."""
        return layout.stage_folder(self.root, stage) / self.entry.result_path

    @cached_property
    def submission(self) -> Submission:
        return Submission.load(self.output_of("validate"), self.root / self.entry.path)


@dataclass(frozen=True)
class _Work:
    """One step for one model."""

    root: Path
    params: Params
    entry: CurrentSubmission
    packages: ValidatedPackages
    step: Callable[[Model, Path], None]
    inputs: dict[tuple[str, str], str | None]  # the hash of each earlier item, by stage and name

    def __call__(self, runner: Runner, folder: Path) -> Item:
        # DVC trusts sizes and times. A failed model is made again from the start, by the next run.
        if any(
            folder_sha256(layout.stage_folder(self.root, stage) / name) != expected
            for (stage, name), expected in self.inputs.items()
        ):
            return Item(status="failed", error=Message("Its files under work/ were damaged.\n"))
        entry = self.entry
        current = self.params.package(entry.track, entry.set)
        assert current, "validate found it"
        try:
            self.step(
                Model(self.root, self.params, entry, self.packages.load(current), runner), folder
            )
        except Rejected as rejected:
            return Item.verdict(rejected.problems, "package", entry.track, current.sha256)
        return Item(status="ready")


def for_each_model(
    root: Path,
    name: str,
    step: Callable[[Model, Path], None],
    *,
    after: str,
    settings: object = None,
    into_details: bool = False,
) -> Index:
    """Run a step wherever the stage before left a model ready, and hand every other verdict on."""
    params = load_params(root)
    before = read_index(root, after)
    packages = ValidatedPackages(root)
    stage = StageFolder(root, name, [before, settings])
    stage.index.rejected_packages = before.rejected_packages
    stage.index.retry = before.retry

    earlier = {each: read_index(root, each).items for each in STAGES[: STAGES.index(name)]}
    jobs = []
    for entry in params.submissions:
        result_path = entry.result_path
        item = stage.index.items[result_path] = before.items[result_path]
        if item.status == "ready":
            package = params.package(entry.track, entry.set)
            assert package, "validate found it"
            used = [("validate", package_item(package)), *((each, result_path) for each in earlier)]
            inputs = {(each, of): earlier[each][of].files for each, of in used}
            work = _Work(root, params, entry, packages, step, inputs)
            folder = root / layout.details_of(result_path) if into_details else None
            key = content_key(item.key, item.files, settings)
            jobs.append(Job(result_path, entry.path, key, work, folder))
    with runner_for(root, params) as runner:
        stage.make_all(jobs, runner, has_case_work=name in READING_MASKS)
    stage.close()
    cases = (
        Message(", reading {computed} cases' masks", computed=stage.computed_cases)
        if stage.computed_cases
        else ""
    )
    log.info(
        Message(
            "{name}: recomputed {computed} of {count} results{cases}",
            name=name,
            computed=stage.computed,
            count=len(params.submissions),
            cases=cases,
        )
    )
    return stage.index
