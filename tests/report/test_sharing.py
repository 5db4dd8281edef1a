"""Nothing about a case, and nothing that someone typed, reaches what may be shared."""

import io
from dataclasses import fields

import numpy as np
import pytest
from support.commands import lesionscore, new_repository
from support.files import mark, nodule, write_image, write_package, write_submission

from lesionscore import api
from lesionscore.report.context import Context
from lesionscore.report.page import Parts, Report

pytestmark = pytest.mark.needs_whole_product
MARKER = "zq7marker"
HOSPITAL = "广西壮族自治区人民医院" * 8 + "W" * 80


def printed(page):
    from pypdf import PdfReader

    return PdfReader(io.BytesIO(page.pdf(format="A4"))).pages


def pushed_study(folder):
    root = new_repository(folder / "study")
    register = ["register", "lung", "--guideline", "1.0", "--test-freeze", "2030-01-01"]
    lesionscore(*register, cwd=root)
    lesionscore(*register, "--threshold-rule", "fp_per_case=1", "--reason", MARKER, cwd=root)
    ids = [f"{MARKER}-{number}" for number in range(8)]
    cases = [
        {"case_id": case, "patient_id": f"p{case}", "note": f"on {case}", "centre": HOSPITAL}
        for case in ids
    ]
    rows = [nodule(case, lesion_id=MARKER) for case in ids]
    marks = [mark(case, lesion_id=MARKER) for case in ids[2:]] + [mark(ids[0], confidence=MARKER)]
    lesionscore("push", write_package(folder / MARKER, rows=rows, cases=cases), cwd=root)
    for team in ("team", "retired"):
        submission = write_submission(folder / f"{MARKER}-{team}", rows=marks, team=team)
        (submission / f"{MARKER}.txt").write_text(MARKER)
        lesionscore("push", submission, "--reason", MARKER, cwd=root)
    unknown = write_submission(folder / f"bad-{MARKER}", rows=[mark(f"{MARKER}-x")], model="other")
    lesionscore("push", unknown, cwd=root, status=3)
    lesionscore("run", "--direct", cwd=root)
    lesionscore("retire", "retired/model", "--reason", MARKER, cwd=root)
    lesionscore("report", cwd=root)
    return root


def test_the_shared_folder_and_its_print_hold_no_marker(visit, tmp_path):
    root = pushed_study(tmp_path)
    unit = "t1-lung/validation/team/model"
    assert MARKER in (root / "reports" / unit / "report.html").read_text()
    shared = list((root / "reports" / "shareable").rglob("*"))
    assert not [path for path in shared if MARKER in path.name]
    for path in filter(lambda path: path.is_file(), shared):
        assert MARKER not in path.read_text()
        assert MARKER not in "".join(sheet.extract_text() for sheet in printed(visit(path)))

    page = visit(root / "reports" / "shareable" / unit / "report.html")
    sheets = [sheet.extract_text() for sheet in printed(page)]
    assert "LUNG-7" in "".join(sheets) and "amended" in "".join(sheets)
    assert sum("Metric Value" in " ".join(text.split()) for text in sheets) > 1
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 690, "height": 900})
    assert page.evaluate("document.documentElement.scrollWidth") <= 690

    index = visit(root / "reports" / "index.html").inner_text("body")
    assert "Incomplete" in index and "An unknown case (1)" in index and "retired" not in index
    newer = write_submission(tmp_path / "newer", rows=[mark(f"{MARKER}-1")])
    lesionscore("push", newer, cwd=root)
    lesionscore("report", cwd=root)
    assert "Stale" in (root / "reports" / "index.html").read_text()
    assert "Stale" in (root / "reports" / "shareable" / unit / "report.html").read_text()


def test_a_quick_result_shares_no_file_name(tmp_path):
    for side in "rp":
        write_image(tmp_path / f"{side}{MARKER}" / f"{MARKER}.nii.gz", np.ones((3, 4, 4), np.uint8))
    result = api.quick_masks(tmp_path / f"r{MARKER}", tmp_path / f"p{MARKER}", bootstrap=0)
    assert MARKER in api.report(result, tmp_path / "all.html").read_text()
    assert MARKER not in api.report(result, tmp_path / "shared.html", shareable=True).read_text()
    private = {
        part.name
        for part in fields(Parts)
        if not getattr(Report(result, Context(), shareable=True)._parts, part.name)
    }
    assert {"listings", "undelivered", "images"} <= private


def test_no_patient_number_and_no_rare_labels_volume_is_shared(tmp_path):
    numbers = [70_123_401 + 1_234_567 * case for case in range(24)]
    for case in range(24):
        labels = np.ones((7, 7, 9), np.uint8)
        labels[..., 2:] += case == 0
        for side in "rp":
            write_image(tmp_path / side / f"{case}.nii.gz", labels)
    rows = (f"{case},{number}" for case, number in enumerate(numbers))
    (tmp_path / "cases.csv").write_text("\n".join(["case_id,住院号", *rows]), "utf-8")
    result = api.quick_masks(
        tmp_path / "r", tmp_path / "p", cases=tmp_path / "cases.csv", bootstrap=0
    )
    assert "0.343" in api.report(result, tmp_path / "all.html").read_text()
    shared = api.report(result, tmp_path / "shared.html", shareable=True).read_text()
    assert not [secret for secret in (*map(str, numbers), "0.343") if secret in shared]
    figures = Report(result, Context(), shareable=True)._parts.scores.metrics
    assert figures["mean_dice"].value == 1
    assert {each.value for name, each in figures.items() if name.startswith("label_")} == {None}
