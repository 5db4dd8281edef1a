"""The library is a good guest in its caller's process."""

import logging
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.commands import edit, shell
from support.files import mark, nodule, write_package, write_submission

from lesionscore import api


def test_importing_and_scoring_leave_the_environment_alone(tmp_path):
    # polars and pandera set variables of their own when they are imported.
    program = (
        "import os, pandera.polars, sys; before = dict(os.environ); from lesionscore import api; "
        "api.score(*sys.argv[1:], bootstrap=5); assert dict(os.environ) == before"
    )
    inputs = (
        write_package(tmp_path, rows=[nodule("a")]),
        write_submission(tmp_path / "s", rows=[mark("a")]),
    )
    assert shell("env", "-i", sys.executable, "-c", program, *inputs, cwd=tmp_path) == ""


def test_threads_share_a_repository(tmp_path, capfd, caplog, monkeypatch):
    # An earlier test may have run the command in this process, and that prints the log.
    monkeypatch.setattr(logging.getLogger("lesionscore"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("lesionscore"), "propagate", True)
    caplog.set_level(logging.INFO, "lesionscore")
    before = Path.cwd(), dict(os.environ)
    repository = api.Repository.init(tmp_path / "study")
    edit(repository.root / "params.yaml", "resamples: 1000", "resamples: 20")
    package = write_package(tmp_path, rows=[nodule("a", x) for x in (0, 50, 100)])
    repository.push(package)
    submissions = [
        write_submission(tmp_path / name, rows=[mark("a", 50 * n) for n in range(hits)], model=name)
        for hits, name in enumerate(("one", "two", "three"), 1)
    ]
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(repository.push, submissions))
        loose = list(threads.map(lambda path: api.score(package, path, bootstrap=20), submissions))

    assert len(repository.run(direct=True)) == 3
    stored = [repository.result(f"team/{path.name}") for path in submissions]
    assert [result.counts["tp"] for result in stored] == [1, 2, 3]
    assert [result.values for result in stored] == [result.values for result in loose]
    assert repository.compare(["one", "three"], metrics=["f1"]).comparisons[0].difference == -0.5
    assert repository.report("two", tmp_path / "two.html").is_file()
    assert repository.reproduce("HEAD", only="two").holds
    assert (Path.cwd(), dict(os.environ)) == before and capfd.readouterr() == ("", "")
    assert "Recorded revision" in caplog.text


def test_a_result_as_a_frame_and_for_a_logger(tmp_path):
    package = write_package(tmp_path, rows=[nodule("a"), nodule("b")])
    result = api.score(package, write_submission(tmp_path / "s", rows=[mark("a")]), bootstrap=20)
    assert result.to_pandas().loc["sensitivity", "value"] == 0.5
    assert list(result.to_pandas("matches")["outcome"]).count("fn") == 1
    flat = result.flat("val/")
    assert flat["val/f1"] == pytest.approx(2 / 3) and flat["val/tp"] == 1
    assert all(isinstance(value, int | float) for value in flat.values())
