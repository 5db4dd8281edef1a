"""`quick coco` without intervals, beside pycocotools and hotcoco, file to result."""

import math

from benchmarks.harness import cpu_of, public_data, verdict

SETS = {
    "coco": ("instances_val2014_100.json", "instances_val2014_fakebbox100_results.json"),
    "cxr_chestxdet": ("reference.coco.json", "detections.coco.json"),
}


def lesionscore(reference, detections):
    from lesionscore import api

    return api.quick_coco(reference, detections, bootstrap=0).values["coco_map"]


def _evaluated(dataset, evaluation, reference, detections):
    truth = dataset(str(reference))
    run = evaluation(truth, truth.loadRes(str(detections)), "bbox")
    run.evaluate()
    run.accumulate()
    run.summarize()
    return float(run.stats[0])


def pycocotools(*files):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    return _evaluated(COCO, COCOeval, *files)


def hotcoco(*files):
    from hotcoco import COCO, COCOeval

    return _evaluated(COCO, COCOeval, *files)


def main():
    for name, files in SETS.items():
        runs = [
            cpu_of(tool, [public_data() / name / file for file in files], times=5)
            for tool in (lesionscore, pycocotools, hotcoco)
        ]
        ours, theirs, hot = (seconds * 1000 for seconds, _ in runs)
        agree = all(math.isclose(value, runs[0][1], abs_tol=1e-9) for _, value in runs)
        verdict(
            f"{name}: {ours:.1f} ms; pycocotools {theirs:.0f} ms ({theirs / ours:.0f} times); "
            f"hotcoco {hot:.1f} ms",
            agree and theirs >= 10 * ours,
        )
