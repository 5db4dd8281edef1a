"""What the stages from `resample` to `bootstrap` share: one step, for every current model."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from lesionscore.errors import Rejected
from lesionscore.execution import Runner, content_key
from lesionscore.formats.files import folder_sha256
from lesionscore.inputs.contents import Package, Submission
from lesionscore.messages import Message
from lesionscore.repository.pipeline.stage_folder import Index, Item, StageFolder, read_index
from lesionscore.repository.storage import layout
from lesionscore.repository.storage.params import (
    CurrentPackage,
    CurrentSubmission,
    Params,
    load_params,
)

log = logging.getLogger(__name__)

STAGES = ("validate", "resample", "match", "metrics", "bootstrap")


def runner_for(root: Path, params: Params) -> Runner:
    """The site's workers, with this clone's cache."""
    return Runner(params.execution.workers, params.execution.scheduler, root / layout.CACHE)


def package_item(entry: CurrentPackage) -> str:
    """A package's name among the items of `validate`."""
    return f"packages/{entry.set}/{entry.name}"


class ValidatedPackages:
    """The packages as `validate` left them. Each is loaded once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._loaded = dict[CurrentPackage, Package]()

    def load(self, entry: CurrentPackage) -> Package:
        """The package as the `validate` stage stored it. Each is loaded only once."""
        if entry not in self._loaded:
            folder = layout.stage_folder(self._root, "validate") / package_item(entry)
            self._loaded[entry] = Package.load(folder, self._root / entry.path)
        return self._loaded[entry]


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


def _is_damaged(model: Model, stage: str) -> bool:
    """DVC trusts sizes and times. A failed model is made again from the start, by the next run."""
    package = model.params.package(model.entry.track, model.entry.set)
    assert package, "validate found it"
    inputs = [(earlier, model.entry.result_path) for earlier in STAGES[: STAGES.index(stage)]]
    return any(
        folder_sha256(layout.stage_folder(model.root, earlier) / name)
        != read_index(model.root, earlier).items[name].files
        for earlier, name in [("validate", package_item(package)), *inputs]
    )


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

    def build(entry: CurrentSubmission, runner: Runner, folder: Path) -> Item:
        current = params.package(entry.track, entry.set)
        assert current, "validate found it"
        model = Model(root, params, entry, packages.load(current), runner)
        if _is_damaged(model, name):
            return Item(status="failed", error=Message("Its files under work/ were damaged.\n"))
        try:
            step(model, folder)
        except Rejected as rejected:
            return Item.verdict(rejected.problems, "package", entry.track, current.sha256)
        return Item(status="ready")

    with runner_for(root, params) as runner:
        for entry in params.submissions:
            item = stage.index.items[entry.result_path] = before.items[entry.result_path]
            if item.status == "ready":
                folder = root / layout.details_of(entry.result_path) if into_details else None
                key = content_key(item.key, item.files, settings)
                stage.make(
                    entry.result_path, entry.path, key, partial(build, entry, runner), folder
                )
    stage.close()
    cases = (
        Message(", reading {computed} cases' masks", computed=runner.computed)
        if runner.computed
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
