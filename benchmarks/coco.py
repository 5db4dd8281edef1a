"""`quick coco` without intervals, beside pycocotools and its fastest successors, file to result."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import COMMAND, cost_of, cpu_of, public_data, verdict
from benchmarks.large_coco import write_coco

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


def ultrafast(*files):
    from ultrafast_pycocotools import COCO, COCOeval

    return _evaluated(COCO, COCOeval, *files)


def race(name, files, tools):
    runs = {tool.__name__: cpu_of(tool, files, times=5) for tool in (lesionscore, *tools)}
    times = ", ".join(f"{tool} {1000 * seconds:.0f} ms" for tool, (seconds, _) in runs.items())
    (ours, expected), *others = runs.values()
    agree = all(math.isclose(value, expected, abs_tol=1e-9) for _, value in others)
    lead = min(seconds for seconds, _ in others) / ours
    verdict(f"{name}: {times}; {lead:.2f} times as fast as the fastest", agree and lead >= 1.2)


def main():
    for name, files in SETS.items():
        paths = [public_data() / name / file for file in files]
        race(name, paths, (pycocotools, hotcoco, ultrafast))
    with TemporaryDirectory() as scratch:
        files = write_coco(Path(scratch))
        race("the size of val2017", files, (hotcoco, ultrafast))
        for command, most in ((("quick", "coco", *files, "--out"), 450), (("report",), 650)):
            cost = cost_of(COMMAND, *command, Path(scratch, "scored"))
            text = f"`{command[0]}`: {cost.cpu:.1f} CPU s, {cost.megabytes:.0f} MB"
            verdict(text, cost.megabytes <= most)
