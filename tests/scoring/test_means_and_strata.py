"""MET-4, MET-12 and MET-19: what a mean and a stratum hold."""

import pytest
from PIL import Image
from support.files import mark, nodule, painted, write_image, write_package, write_submission

from lesionscore import api

TUMOUR, SPECK = [2, 8, 2, 8, 2, 8], [11, 12, 11, 12, 11, 12]


def masks(tmp_path, cases, **options):
    for number, sides in enumerate(cases):
        for side, labels in zip(("reference", "prediction"), sides, strict=True):
            write_image(tmp_path / side / f"{number}.nii", painted([12, 12, 12], labels))
    return api.quick_masks(tmp_path / "reference", tmp_path / "prediction", **options)


def test_false_voxels_in_healthy_cases(tmp_path):
    tumour = [(1, [TUMOUR])]
    result = masks(tmp_path, [(tumour, tumour)] * 30 + [([], [(1, [SPECK])])] * 30)
    figures = result.summary.metrics
    assert (figures["label_1_sensitivity"].value, figures["label_1_sensitivity"].n) == (1, 30)
    assert (figures["label_1_ppv"].value, figures["label_1_ppv"].n) == (0.5, 60)
    assert (figures["label_1_dice"].value, figures["label_1_dice_nonempty"].value) == (0.5, 1)
    assert figures["label_1_hd95_mm"].value > 10 and figures["label_1_hd95_mm_nonempty"].value == 0
    assert result.counts["label_1_empty_reference"] == 30
    assert [part.patients for part in result.summary.strata["size"].values()] == [30]
    assert result.tables["cases"]["sensitivity"].null_count() == 30


def test_a_stray_label_is_not_the_headline(tmp_path):
    organs = [(2, [TUMOUR]), (3, [[9, 11, 0, 4, 0, 4]])]
    result = masks(tmp_path, [(organs, [*organs, (1, [SPECK])]), (organs, organs[:1])])
    assert result.summary.headline == "mean_dice"
    assert (result.values["mean_dice"], result.values["label_1_dice"]) == (0.75, 0)


def test_white_alone_keeps_its_number_where_it_is_one_of_several_labels(tmp_path):
    both, alone = [(128, [SPECK]), (255, [TUMOUR])], [(255, [TUMOUR])]
    figures = masks(tmp_path, [(both, both), (alone, alone)]).summary.metrics
    assert figures["label_255_dice"].n == 2 and "label_1_dice" not in figures


def test_ppv_goes_by_the_predictions_own_size(tmp_path):
    small, large = [[0, 3, 0, 3, 0, 3]], [[10, 38, 5, 33, 5, 28]]
    package = write_package(tmp_path, "kidney", [{"blocks": small}, {"blocks": large}])
    marks = [{"blocks": small}, {"blocks": large}, {"blocks": [[0, 3, 30, 33, 0, 3]]}]
    strata = api.score(
        package, write_submission(tmp_path / "s", "kidney", marks), bootstrap=0
    ).summary.strata
    assert [part.metrics["ppv"].value for part in strata["predicted_size"].values()] == [0.5, 1]
    assert not any({"ppv", "f1"} & part.metrics.keys() for part in strata["size"].values())


def strata_of(tmp_path, **columns):
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    cases = [{"case_id": f"c{number}", **row} for number, row in enumerate(rows)]
    package = write_package(tmp_path, rows=[nodule(case["case_id"]) for case in cases], cases=cases)
    result = api.score(package, write_submission(tmp_path / "s", rows=[mark("c0")]), bootstrap=0)
    strata = result.summary.strata.items()
    return {
        column: {name: part.patients for name, part in parts.items()} for column, parts in strata
    }


@pytest.mark.parametrize("form", ["{}", "{:03}Y", "{}岁"])
def test_age_is_cut_at_its_quartiles_and_a_centres_code_is_not(tmp_path, form):
    ages = [form.format(age) for age in range(50, 70)]
    strata = strata_of(tmp_path, age=[*ages, ""], centre=list(range(21)), thickness=[1, 2.5, 5] * 7)
    assert strata["age"] == {"up to 54": 5, "over 54 to 59": 5, "over 59 to 64": 5, "over 64": 5}
    assert (len(strata["centre"]), len(strata["thickness"])) == (21, 3)


def test_spellings_make_one_stratum_and_placeholders_join_no_patients(tmp_path):
    strata = strata_of(
        tmp_path,
        centre=["North Hospital", "north hospital", "North\u00a0Hospital", "NORTH  HOSPITAL"],
        thickness=["1.25", "1.250", "１．２５", "NA"],
        patient_id=["NA", "NA", "未知", "未知"],
    )
    assert (strata["centre"], strata["thickness"]) == ({"North Hospital": 4}, {"1.25": 3})


def test_a_mean_over_labels_is_no_surer_than_its_rarest(tmp_path):
    for case in range(15):
        rare = [(2, [[9, 12, 1, 4, 1, 4]])] if case == 0 else []
        for side, end in (("r", 7), ("p", 6 + case % 3)):
            array = painted([14, 8, 8], [(1, [[1, end, 1, 7, 1, 7]]), *rare])
            write_image(tmp_path / side / f"{case}.nii.gz", array)
    metrics = api.quick_masks(tmp_path / "r", tmp_path / "p").summary.metrics
    assert metrics["mean_dice"].value > metrics["label_1_dice"].value
    assert metrics["mean_dice"].ci_low < metrics["label_1_dice"].ci_low - 0.2


def test_sides_that_share_no_label_are_flagged_and_a_general_palette_is_black_and_white(tmp_path):
    shape = painted([20, 20, 1], [(1, [[3, 9, 3, 9, 0, 1]])])[0].astype("uint8")
    pictures = {
        "r": Image.fromarray(shape),
        "other": Image.fromarray(shape * 2),
        "palette": Image.fromarray(shape * 255).convert("RGB").convert("P"),
    }
    for name, picture in pictures.items():
        (tmp_path / name).mkdir()
        picture.save(tmp_path / name / "a.png")
    other, palette = (
        api.quick_masks(tmp_path / "r", tmp_path / name) for name in list(pictures)[1:]
    )
    assert "no_shared_label" in other.summary.flags and palette.values["mean_dice"] == 1
