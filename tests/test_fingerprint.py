import shutil

import pytest
from support.commands import edit

from lesionscore.fingerprint import code_sha256
from lesionscore.installation import SOURCE


@pytest.mark.parametrize(
    ("path", "old", "new", "moves"),
    [
        ("cli/quick.py", "Score", "Rate", False),
        ("report/page.py", "import", "import ", False),
        ("metrics/mask_metrics.py", "Twice the shared voxels", "Two times the voxels", False),
        ("tracks/declared.py", "# TASK-3: any", "# TASK-3: just any", False),
        ("metrics/mask_metrics.py", "return 2 * pair.shared", "return 3 * pair.shared", True),
        ("inputs/units.py", 'units == "px"', 'units != "px"', True),
    ],
)
def test_only_code_that_can_move_a_number_counts(tmp_path, path, old, new, moves):
    copy = shutil.copytree(SOURCE, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    edit(copy / path, old, new)
    assert (code_sha256(copy) != code_sha256(SOURCE)) == moves
