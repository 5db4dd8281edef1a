"""The stages from `resample` to `bootstrap`: the steps of `lesionscore score`, for every current model."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from lesionscore.errors import Failure, Problem, Rejected
from lesionscore.execution import Runner, content_key
from lesionscore.formats.documents import write_json
from lesionscore.formats.files import write_atomically
from lesionscore.inputs.contents import Package, Submission
from lesionscore.repository.pipeline.stage_folder import Item, StageFolder, prune, read_index
from lesionscore.repository.pipeline.validate import package_loader, runner_for
from lesionscore.repository.storage.params import CurrentSubmission, Params, details_of, load_params
from lesionscore.scoring import steps as pipeline
from lesionscore.scoring.align import Resampled
from lesionscore.scoring.align import resample as resample_step
from lesionscore.scoring.match import match as match_step
from lesionscore.scoring.result import SCORES, load_outcomes, save_outcomes
from lesionscore.tracks.registry import track_for


@dataclass(frozen=True)
class Unit:
    """One model on one set."""

    root: Path
    params: Params
    entry: CurrentSubmission
    package: Package
    runner: Runner

    def output_of(self, stage: str) -> Path:
        return self.root / "work" / stage / self.entry.unit

    @property
    def submission(self) -> Submission:
        return Submission.load(self.output_of("validate"), self.root / self.entry.path)


def _for_each_model(
    root: Path,
    name: str,
    upstream: str,
    settings: Callable[[Params], Any],
    step: Callable[[Unit, Path], None],
    *,
    into_details: bool = False,
) -> dict[str, Item]:
    """Run a step wherever the stage before left a model ready, and pass every other verdict on."""
    params, before, load = load_params(root), read_index(root, upstream), package_loader(root)
    stage = StageFolder(root, name, [before, settings(params)])
    with runner_for(root, params) as runner:

        def build(entry: CurrentSubmission, folder: Path) -> Item:
            current = params.package(entry.track, entry.set)
            assert current, "validate found it"
            try:
                step(Unit(root, params, entry, load(current), runner), folder)
                return {"status": "ready"}
            except Rejected as rejected:
                problems = msgspec.to_builtins(rejected.problems)
                return {
                    "status": "rejected",
                    "of": "package",
                    "sha256": current.sha256,
                    "codes": rejected.codes,
                    "problems": problems,
                }
            except (Failure, OSError):
                raise
            except Exception as error:  # a fault with one model must not stop the others
                return {"status": "failed", "error": repr(error)}

        for entry in params.submissions:
            item = stage.items[entry.unit] = before[entry.unit]
            if item["status"] == "ready":
                key = content_key(item["key"], item["files"], settings(params))
                stage.make(
                    entry.unit,
                    key,
                    partial(build, entry),
                    root / details_of(entry.unit) if into_details else None,
                )
    stage.items |= {key: item for key, item in before.items() if key.startswith("verdicts/")}
    stage.close()
    cases = f", reading {runner.computed} cases' masks" if runner.computed else ""
    print(f"{name}: recomputed {stage.computed} of {len(params.submissions)} results{cases}")
    return stage.items


def resample(root: Path) -> None:
    def step(unit: Unit, folder: Path) -> None:
        resample_step(unit.package, unit.submission, unit.runner, unit.params.spacing).save(folder)

    _for_each_model(root, "resample", "validate", lambda params: params.spacing, step)


def match(root: Path) -> None:
    def step(unit: Unit, folder: Path) -> None:
        resampled = Resampled.load(unit.output_of("resample"))
        save_outcomes(
            folder,
            unit.package.rules,
            match_step(unit.package, unit.submission, resampled, unit.runner, unit.params.spacing),
        )

    _for_each_model(root, "match", "resample", lambda _: None, step)


def metrics(root: Path) -> None:
    def step(unit: Unit, folder: Path) -> None:
        outcomes = load_outcomes(unit.output_of("match"))[1]
        write_json(
            folder / SCORES,
            pipeline.estimated_scores(unit.package, unit.submission, outcomes, unit.params.spacing),
        )

    _for_each_model(root, "metrics", "match", lambda _: None, step)


def bootstrap(root: Path) -> None:
    def step(unit: Unit, folder: Path) -> None:
        (rules, outcomes), settings = load_outcomes(unit.output_of("match")), unit.params.scoring
        scores = json.loads((unit.output_of("metrics") / SCORES).read_bytes())
        result = pipeline.finished(
            track_for(rules), outcomes, scores, settings.resamples, settings.seed
        )
        result.write(folder)
        write_json(unit.output_of("bootstrap") / SCORES, result.scores)
        if unit.submission.withdrawn:
            write_atomically(
                folder / "withdrawn_cases.txt", "\n".join(unit.submission.withdrawn) + "\n"
            )

    items = _for_each_model(
        root, "bootstrap", "metrics", lambda params: params.scoring, step, into_details=True
    )
    units = [entry.unit for entry in load_params(root).submissions]
    for unit in units:
        if items[unit]["status"] in ("rejected", "failed"):
            problems = msgspec.convert(items[unit].get("problems", []), list[Problem])
            shutil.rmtree(root / details_of(unit), ignore_errors=True)
            write_atomically(
                root / details_of(unit) / "problems.txt",
                items[unit].get("error") or f"{Rejected(problems)}\n",
            )
    for top in ("details", "hidden/details"):
        prune(root / top, units, 4)
