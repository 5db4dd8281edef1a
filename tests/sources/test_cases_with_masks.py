"""Glioma from ordinary folders: a table of findings, and two masks for each case."""

import numpy as np
import pytest
from support.files import write_image

from lesionscore import api
from lesionscore.errors import Rejected
from lesionscore.language import Words

TRUTH = "case_id,tumour,necrosis,morphology\n甲,1,1,Regular\n乙,1,0,Regular\n丙,0,,\n"
ANSWERS = "case_id,tumour,necrosis,morphology\n甲,0.9,0.8,Regular\n乙,0.8,0.1,Regular\n丙,0.1,,\n"


def written(folder, table, form, shape=(4, 5, 6)):
    for case in "甲乙":
        for name in ("core", "flair"):
            write_image(folder / form.format(case=case, name=name), np.ones(shape, np.uint8))
    (folder / "征象.csv").write_text(table, "utf-8")
    return folder


def scored(tmp_path, form, **of_answers):
    labels = written(tmp_path / "labels", TRUTH, form)
    package = api.import_files(labels, track="glioma", reviewed=True, out=tmp_path, workers=1)
    answers = written(tmp_path / "model", ANSWERS, form, **of_answers)
    return api.score(package.path, answers, bootstrap=0, workers=1)


@pytest.mark.parametrize("form", ["{case}/{name}.nii.gz", "structures/{name}/{case}.nii.gz"])
def test_right_answers_lose_nothing_where_the_reference_has_one_class(tmp_path, form):
    values = scored(tmp_path, form).values
    assert values["morphology_auc"] is None and values["core_dice"] == 1
    assert values["clinical_score"] == 1


def test_a_mask_on_another_grid_is_named_in_either_language(tmp_path):
    result = scored(tmp_path, "{case}/{name}.nii.gz", shape=(4, 5, 7))
    assert result.values["core_dice"] == 0 and "its shape" in result.notes[0]
    assert "shape" not in Words("zh").message(result.notes[0])


def test_a_mask_without_a_row_is_refused(tmp_path):
    labels = written(tmp_path / "labels", TRUTH.replace("乙", "丁"), "{case}/{name}.nii.gz")
    with pytest.raises(Rejected, match="case 乙: it has no row"):
        api.import_files(labels, track="glioma", reviewed=True, out=tmp_path, workers=1)


def test_one_of_a_cases_two_masks_is_never_lost_without_a_word(tmp_path):
    folder = written(tmp_path / "files", TRUTH, "{case}/{name}.nii.gz")
    (folder / "甲" / "flair.nii.gz").unlink()
    with pytest.raises(Rejected, match="case 甲: it has no mask flair"):
        api.import_files(folder, track="glioma", reviewed=True, out=tmp_path, workers=1)
    notes = api.check(folder, track="glioma", model="m", workers=1).notes
    assert "case 甲: it has no mask flair" in " ".join(notes)
    with pytest.raises(Rejected, match="case 甲: it has no mask flair, and one on a wrong grid"):
        api.export(folder, tmp_path / "out", track="glioma", workers=1)
    assert not (tmp_path / "out").exists()


def test_a_tumour_without_any_mask_is_named(tmp_path):
    folder = written(tmp_path / "files", TRUTH + "丁,1,,\n", "{case}/{name}.nii.gz")
    package = api.import_files(folder, track="glioma", reviewed=True, out=tmp_path, workers=1)
    for notes in (package.notes, api.check(folder, track="glioma", model="m", workers=1).notes):
        assert "but no mask (1): 丁" in " ".join(notes)
