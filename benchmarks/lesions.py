"""`quick lesions` beside panoptica, on the 72 real prostate pairs. Both measure matched pairs."""

import math
import subprocess

from benchmarks.harness import PEERS, cpu_of, public_data, verdict
from benchmarks.mask_tools import inflating_alone


def lesionscore(folder):
    from lesionscore import api

    sides = folder / "reference", folder / "prediction"
    result = api.quick_lesions(*sides, hit="iou=0.5", workers=1)
    return [result.counts["tp"], result.values["sq"]]


def panoptica(folder):
    import panoptica as peer
    import SimpleITK as sitk

    evaluator = peer.Panoptica_Evaluator(
        expected_input=peer.InputType.SEMANTIC,
        instance_approximator=peer.ConnectedComponentsInstanceApproximator(),
        instance_matcher=peer.NaiveThresholdMatching(matching_threshold=0.5),
    )
    pairs, overlap = 0, 0.0
    for path in sorted((folder / "reference").glob("*.nii.gz")):
        reference, prediction = (
            (sitk.GetArrayFromImage(sitk.ReadImage(folder / side / path.name)) > 0).astype("u1")
            for side in ("reference", "prediction")
        )
        result = evaluator.evaluate(prediction, reference, verbose=False)["ungrouped"]
        if result.tp:
            pairs += result.tp
            overlap += result.tp * result.sq
    return [pairs, overlap / pairs]


def main():
    subprocess.run(["make", "--silent", "peers"], check=True)
    folder = public_data() / "prostate_lesions"
    ours, our_values = cpu_of(lesionscore, [folder], times=3, python=PEERS)
    theirs, their_values = cpu_of(panoptica, [folder], python=PEERS)
    agree = all(map(math.isclose, our_values, their_values))
    verdict(
        f"{ours:.2f} s with intervals, panoptica {theirs:.1f} s: {ours / theirs:.3f} of its time",
        ours <= theirs / 10 and agree,
    )
    inflating, _ = cpu_of(inflating_alone, [folder], times=3)
    verdict(f"{ours / inflating:.1f} times as long as inflating the files", ours <= 2 * inflating)
