import ast
import re
import shutil
import sys

import pytest
from support.commands import edit, shell

from lesionscore.fingerprint import NUMERICAL_CODE, code_sha256, is_wording
from lesionscore.installation import SOURCE

LONGER = '"that is not what a package or a submission looks like, in any form "\n    "at all"'


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SOURCE, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))


@pytest.mark.parametrize(
    ("path", "old", "new", "moves"),
    [
        ("cli/quick.py", "Score", "Rate", False),
        ("report/page.py", "import", "import ", False),
        ("metrics/mask_metrics.py", "Twice the shared voxels", "Two times the voxels", False),
        ("tracks/declared.py", "# TASK-3: any", "# TASK-3: just any", False),
        (
            "inputs/gates/submission.py",
            "its manifest is not at the top, but at",
            "move it up from",
            False,
        ),
        (
            "inputs/gates/submission.py",
            '"give or zip that folder alone"',
            f"\n    {LONGER}\n",
            False,
        ),
        ("metrics/mask_metrics.py", "return 2 * pair.shared", "return 3 * pair.shared", True),
        ("inputs/tables/units.py", 'units == "px"', 'units != "px"', True),
        ("inputs/tables/units.py", 'units == "px"', 'units == "mm"', True),
        ("inputs/tables/case_columns.py", "not available", "not known", True),
        ("scoring/steps/estimate.py", "\n    return counts", "\n        return counts", True),
    ],
)
def test_only_code_that_can_move_a_number_counts(copy, path, old, new, moves):
    edit(copy / path, old, new)
    assert (code_sha256(copy) != code_sha256(SOURCE)) == moves


def test_a_subpackage_counts(copy):
    (copy / "metrics" / "more").mkdir()
    (copy / "metrics" / "more" / "dice.py").write_text("FACTOR = 3\n")
    assert code_sha256(copy) != code_sha256(SOURCE)


def test_no_text_that_the_code_tests_for_is_taken_for_a_message():
    """Such a text must be a raw string, or a change to it would keep the fingerprint."""
    matching = re.compile(r"\b(is_in|contains|replace\w*|startswith|endswith|match|search)$")
    paths = (
        path for part in NUMERICAL_CODE for path in (SOURCE / part, *(SOURCE / part).rglob("*"))
    )
    faults = []
    for path in (each for each in paths if each.suffix == ".py"):
        source = path.read_text("utf-8")
        for node in ast.walk(ast.parse(source)):
            tested = []
            if isinstance(node, ast.Compare):
                tested = [node.left, *node.comparators]
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
                tested = node.args[:1] * bool(matching.search(node.func.attr))
            for text in (each for top in tested for each in ast.walk(top)):
                if isinstance(text, ast.Constant) and " " in str(text.value):
                    prefix, literal = re.match(
                        r"([rbf]*)(.*)", ast.get_source_segment(source, text), re.S
                    ).groups()
                    faults += [(path.name, literal)] * is_wording(literal, prefix)
    assert faults == []


@pytest.mark.parametrize("library", ["scikit_image", "tifffile", "numpy"])
def test_the_version_of_a_library_counts_only_if_it_is_the_imported_one(tmp_path, library):
    about = tmp_path / f"{library}-0.1.dist-info"
    about.mkdir()
    (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {library}\nVersion: 0.1\n")
    program = "from lesionscore.fingerprint import scorer_version; print(scorer_version())"
    plain, behind, in_front = (
        shell(sys.executable, "-P", "-c", f"import sys; {change}; {program}", cwd=tmp_path)
        for change in ("pass", "sys.path.append('.')", "sys.path.insert(0, '.')")
    )
    assert plain == behind != in_front
