"""`quick picai` beside picai_eval, on the 72 real prostate pairs."""

import math

from benchmarks.harness import cpu_of, public_data, verdict


def lesionscore(folder):
    from lesionscore import api

    return api.quick_picai(folder / "reference", folder / "prediction", workers=1).values[
        "picai_score"
    ]


def picai_eval(folder):
    from picai_eval import evaluate

    maps, labels = (
        sorted((folder / side).glob("*.nii.gz")) for side in ("prediction", "reference")
    )
    return float(evaluate(y_det=maps, y_true=labels, num_parallel_calls=1).score)


def main():
    (ours, score), (theirs, other) = (
        cpu_of(tool, [public_data() / "prostate_lesions"]) for tool in (lesionscore, picai_eval)
    )
    verdict(
        f"{ours:.2f} s with intervals, picai_eval {theirs:.1f} s: {theirs / ours:.0f} times",
        theirs >= 5 * ours and math.isclose(score, other),
    )
