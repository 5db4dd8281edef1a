"""The example's data for every track, gated and in memory, so that a test can change it."""

from contextlib import contextmanager

import numpy as np

from lesionscore import api
from lesionscore.demo.generator import generate
from lesionscore.execution import Runner
from lesionscore.inputs.gates.opening import is_package, read_pair
from lesionscore.inputs.gates.submission import submission_manifest
from lesionscore.rules.names import CHALLENGES
from lesionscore.scoring.steps import in_order
from lesionscore.tracks.registry import Rulebook
from support.commands import lesionscore
from support.files import write_image


def _challenge_folders(folder):
    """Twelve cases. A third have no lesion, and the model raises false alarms in some."""
    random = np.random.default_rng(3)
    for case in range(12):
        truth = np.zeros((6, 20, 20), np.uint8)
        truth[1:5, 2:9, 2:9] = random.integers(1, 4, (4, 7, 7)) * bool(case % 3)
        predicted = np.roll(truth, case % 2, axis=1)
        predicted[2:4, 14:18, 14:18] = 3 * (case % 4 == 0)
        for side, array in (("reference", truth), ("prediction", predicted)):
            write_image(folder / side / f"c{case:02}.nii.gz", array, (1, 1.5, 2))
    for name in CHALLENGES:
        options = "--track", name, "--out", folder / name
        lesionscore("import", "masks", folder / "reference", "--reviewed", *options)
        lesionscore("import", "masks", folder / "prediction", "--model", "m", *options)
        yield from (folder / name).iterdir()


class Examples:
    def __init__(self, pairs, runner):
        self.pairs, self._runner = pairs, runner

    def score(self, package, submission, resamples=0):
        return in_order.score(package, submission, self._runner, resamples=resamples)


@contextmanager
def examples(folder):
    """Each track's latest package with each of its submissions, by the track's name."""
    example = generate(folder / "example")
    folders = [*example.first, *example.later, *_challenge_folders(folder)]
    packages = {
        api.check(each, rules=example.rules).rules.track: each
        for each in filter(is_package, folders)
    }
    rulebook, pairs = Rulebook(example.rules), {}
    with Runner(1, cache=folder / "cache") as runner:
        for path in (each for each in folders if not is_package(each)):
            track = submission_manifest(path).track
            pair = read_pair(packages[track], path, runner, rulebook)
            pairs.setdefault(track, []).append(pair)
        yield Examples(pairs, runner)
