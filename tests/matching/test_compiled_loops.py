"""Numba checks no index and no overflow. The same loops in plain Python do, and must agree."""

import sys

from support import kinds
from support.commands import shell
from support.files import write_package, write_submission

PROGRAM = """
import sys, warnings
from lesionscore import api
warnings.filterwarnings('ignore', 'invalid value')  # 0/0 stands for a figure without a value
print(api.quick_coco(*sys.argv[1:3], bootstrap=0).values)
result = api.score(*sys.argv[3:], bootstrap=0, workers=1)
print(result.values, sorted(result.outcomes.main.predictions["outcome"]))
"""


def test_they_give_the_same_figures_without_the_compiler(tmp_path):
    sides = kinds.seeded_sides(5, cases=30)
    coco = [
        kinds.coco(side, tmp_path / str(at), is_prediction=bool(at))
        for at, side in enumerate(sides)
    ]
    box = {"case_id": "a", "finding": "Mass", "x_min": 0, "y_min": 0, "x_max": 40, "y_max": 40}
    marks = [box | {"x_min": step, "confidence": 0.9 - step / 100} for step in (0, 1, 35)]
    chest = (
        write_package(tmp_path, "chest_xray", [box]),
        write_submission(tmp_path / "s", "chest_xray", marks),
    )
    compiled, plain = (
        shell(
            sys.executable,
            "-c",
            PROGRAM,
            *coco,
            *chest,
            cwd=tmp_path,
            env={"NUMBA_DISABLE_JIT": flag},
        )
        for flag in "01"
    )
    assert compiled == plain and "suppressed" in plain
