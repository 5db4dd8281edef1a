"""`import competition`, with each kind of noise, and patients with several images (THY-10)."""

import gzip
import re
import shlex

import pytest
from support.commands import ROOT, lesionscore, read_json
from support.training_set import HEADER, write_mask, write_training_set, write_workbook

from lesionscore import api

GRADE = HEADER.index("ROI->CLINICAL->TI-RADS")
VIDEO_MASK = "annotation/p0001/p0001/M_1_mask.nii.gz"


@pytest.fixture
def rows(tmp_path):
    return write_training_set(tmp_path)


def imported(folder, out="labels", **options):
    return api.import_files(folder / "annotation", out=folder / out, workers=1, **options)


def tables_of(package):
    return [(package.path / name).read_text("utf-8") for name in ("cases.csv", "lesions.csv")]


def test_the_sample_gives_its_expected_figures(public_data, tmp_path):
    sample = public_data.parent / "inputs" / "competition_thyroid"
    lesionscore("import", "competition", sample / "annotation", "--out", tmp_path)
    result = api.score(next(tmp_path.iterdir()), sample / "answer", bootstrap=0, workers=1)
    expected = read_json(sample / "expected.json")
    found = result.values | result.counts
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert not api.check(sample / "answer", workers=1).departures


@pytest.mark.parametrize("page", ["competition.md", "competition.zh.md"])
def test_the_teams_page_runs(rows, tmp_path, page, monkeypatch):
    monkeypatch.setenv("LESIONSCORE_LANG", "en")
    (script,) = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)
    for line in script.splitlines():
        lesionscore(*shlex.split(line)[1:], cwd=tmp_path)
    counts = read_json(tmp_path / "scored" / "scores.json")["counts"]
    assert (counts["tp"], counts["fp"], counts["invalid_cases"]) == (8, 0, 0)
    assert (
        read_json(tmp_path / "answer" / "p0005" / "prediction.json")["Prediction"]["Nodules"] == []
    )
    for path in (each for each in (tmp_path / "labels").rglob("*") if each.is_file()):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert "张三".encode() not in data and b"19500101" not in data


def test_harmless_noise_changes_nothing(rows, tmp_path):
    clean = tables_of(imported(tmp_path))
    noisy = [
        [f" {cell}" if isinstance(cell, str) and cell != "M" else cell for cell in row]
        for row in rows
    ]
    noisy[0][HEADER.index("RoiName")] = "m"
    write_workbook(tmp_path / "annotation", [*noisy[:3], HEADER, *noisy[3:]])
    assert tables_of(imported(tmp_path, "again")) == clean


def test_an_unknown_value_is_named_once_and_can_be_mapped_or_left_out(rows, tmp_path):
    clean = tables_of(imported(tmp_path))
    for row in (each for each in rows if each[GRADE : GRADE + 1] == ["I类"]):
        row[GRADE] = "l类"
    write_workbook(tmp_path / "annotation", rows)
    with pytest.raises(api.Rejected) as rejected:
        imported(tmp_path, "a")
    (problem,) = rejected.value.problems
    assert "'l类' in 3 rows" in problem.cause and "--map" in problem.fix and problem.row == 3
    assert tables_of(imported(tmp_path, "b", names={"l类": "I类"})) == clean
    dropped = tables_of(imported(tmp_path, "c", names={"l类": "drop"}))
    assert dropped == tables_of(imported(tmp_path, "d", leave_out=True))
    assert "p0000" not in dropped[0] and "p0002" in dropped[0]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), "has no mask"),
        (lambda path: path.write_bytes(path.read_bytes()[:80]), "M_1_mask.nii.gz"),
        (lambda path: write_mask(path, (6, 40, 60), 50), "M_1_mask.nii.gz"),
    ],
)
def test_a_case_that_cannot_be_read_is_named_or_left_out(rows, tmp_path, spoil, cause):
    spoil(tmp_path / VIDEO_MASK)
    with pytest.raises(api.Rejected, match=f"{cause}.*--leave-out") as rejected:
        imported(tmp_path)
    assert {each.case for each in rejected.value.problems} == {"p0001"}
    package = imported(tmp_path, leave_out=True)
    assert "p0001" not in "".join(tables_of(package)) and "p0001" in " ".join(package.notes)
    assert not list(package.path.rglob("p0001"))


def test_skipped_cases_and_other_patients_stay_out(rows, tmp_path):
    write_workbook(tmp_path / "annotation", rows, [["p0002", "图像不清，跳过"]])
    (tmp_path / "few.txt").write_text("PatientId\np0002\np0003\n")
    few = imported(tmp_path, patients=tmp_path / "few.txt")
    cases, _ = tables_of(few)
    of_few = api.score(few.path, tmp_path / "output/nodules.csv", bootstrap=0, workers=1)
    assert of_few.counts["cases"] == 1 and "THY-10" in of_few.summary.provenance.assumed
    assert re.findall(r"(?m)^p\d{4}", cases) == ["p0003"]
    # A model has run on the skipped case too. Lengths are in pixels, for stills and videos alike.
    package = imported(tmp_path, "all").path
    result = api.score(package, tmp_path / "output/nodules.csv", bootstrap=0, workers=1)
    assert result.counts["cases"] == 5 and "leave them out: p0002" in " ".join(result.notes)
    assert result.outcomes.unit == "px" and "mixed_spacings" not in result.summary.flags
    assert "p0002" not in (package / "package.yaml").read_text()


def test_a_nodule_matches_only_on_its_own_image(rows, tmp_path):
    package = imported(tmp_path).path
    table = tmp_path / "output" / "nodules.csv"
    # The second image's nodule lies where the first's does.
    lines = [line for line in table.read_text("utf-8").splitlines() if "2.25.0.1/" not in line]
    second = tmp_path / "output/p0000/2.25.0.2"
    (second / "again.nii.gz").write_bytes((second / "结节.nii.gz").read_bytes())
    table.write_text("\n".join([*lines, lines[1].replace("结节", "again")]), "utf-8")
    counts = api.score(package, table, bootstrap=0, workers=1).counts
    assert (counts["tp"], counts["fp"], counts["fn"]) == (7, 1, 1)
    missed = api.score(package, table, bootstrap=0, workers=1).outcomes.main.lesions
    assert missed.filter(outcome="fn")["reason"].to_list() == ["no_prediction"]
    (tmp_path / "output/p0000/2.25.0.2").rename(tmp_path / "output/p0000/other")
    table.write_text("\n".join(lines).replace("2.25.0.2", "other"), "utf-8")
    result = api.score(package, table, bootstrap=0, workers=1)
    assert result.counts["invalid_cases"] == 1 and "THY-10" in result.notes[0]
