"""From folders to tables, figures and the methods paragraph."""

import re
import warnings

import numpy as np
import polars as pl
import pytest
from openpyxl import load_workbook
from support.commands import ROOT, lesionscore
from support.evidence import diagnoses
from support.nnunet import MODELS, write_study

from lesionscore import api
from lesionscore.metrics.bootstrap import draws
from lesionscore.metrics.definition import Definition
from lesionscore.metrics.metric import Metric
from lesionscore.metrics.summaries import mean
from lesionscore.study.subgroups import difference_p


def assert_as_the_manual_lists(out, has_all=False):
    """Also, each plot has its caption, and each reference is cited."""
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs" / "paper.md").read_text("utf-8"), re.M)
    names = [name for name in re.findall(r"`(.+?)`", " ".join(rows)) if name[0] != "-"]
    files = {name.rstrip("/") for name in names if re.search(r"[./]", name)}
    written = {path.name for path in out.iterdir()}
    assert written == files if has_all else written <= files
    plots = [path.stem for path in out.glob("figures/*.png")]
    forms = "|".join(re.sub("<.*>", ".+", name) for name in names)
    assert all(re.fullmatch(forms, name) for name in plots), plots
    assert sorted(re.findall(r"`(.+?)`", (out / "captions.md").read_text("utf-8"))) == sorted(plots)
    paragraph, references = (out / "methods.md").read_text("utf-8").split("\n\n")
    cited = {*", ".join(re.findall(r"\[([\d, ]+)\]", paragraph)).split(", ")}
    assert cited == {line.partition(".")[0] for line in references.splitlines()}


def test_the_author_chooses_subgroups_names_and_intervals(tmp_path):
    reference, model = diagnoses()
    result = api.quick_diagnosis(reference, model)
    choices = {"subgroups": ["age>=65"], "names": {"m": "ResNet-50"}, "percentile": True}
    api.paper({"m": result}, tmp_path, **choices)
    assert_as_the_manual_lists(tmp_path)
    rows = pl.read_csv(tmp_path / "subgroups.csv")
    old = (reference["age"] >= 65).sum()
    assert rows["subgroup", "n", "model"].rows() == [
        ("< 65", 360 - old, "ResNet-50"),
        ("≥ 65", old, "ResNet-50"),
    ]
    assert "95% percentile CI" in (tmp_path / "table.md").read_text("utf-8")
    assert "plain percentile intervals" in (tmp_path / "methods.md").read_text("utf-8")
    is_right = (reference["Pneumonia"] == (model["pneumonia"] >= 0.5)).to_numpy()
    means = is_right @ np.hstack(list(draws(np.arange(360), 1000))) / 360
    row = pl.read_csv(tmp_path / "table.csv").filter(metric="pneumonia_accuracy")
    assert row["ci_low", "ci_high"].row(0) == pytest.approx(
        np.quantile(means, [0.025, 0.975]), abs=0.003
    )


def test_the_two_commands_of_the_manual(tmp_path):
    write_study(tmp_path)
    (script,) = re.findall(
        r"```sh\n(.*?)```", (ROOT / "docs" / "paper.md").read_text("utf-8"), re.S
    )
    said = [lesionscore(*line.split()[1:], cwd=tmp_path) for line in script.splitlines()]
    assert len(said) == 2 and "resenc is better" in said[0]

    out = tmp_path / "paper"
    table = pl.read_csv(out / "table.csv").filter(metric="dice")
    for model in MODELS:
        cases, own = (
            pl.read_csv(tmp_path / "scored" / model / "cases.csv"),
            table.filter(model=model),
        )
        values = cases.filter(label="tumour")["dice"].to_numpy()
        row = own.filter(pl.col("class") == "tumour")["n", "mean", "sd", "q1", "median", "q3"].row(
            0
        )
        quartiles = np.quantile(values, [0.25, 0.5, 0.75])
        assert row == pytest.approx((20, values.mean(), values.std(ddof=1), *quartiles))
        assert own["mean"][-1] == pytest.approx(cases["dice"].mean())
    assert len(pl.read_csv(out / "tests.csv")) == 2 * 3 * 3
    assert load_workbook(out / "table.xlsx").sheetnames == ["table", "tests", "cohort", "subgroups"]
    assert "| kidney | unet | 20 |" in (out / "table.md").read_text("utf-8")
    assert r"kidney & unet & 20 &" in (out / "table.tex").read_text("utf-8")
    figures = ["distribution_dice", "subgroups_centre", "bland_altman_tumour", "rank_stability"]
    for name in figures:
        assert {path.suffix for path in out.glob(f"figures/{name}.*")} == {
            ".svg",
            ".pdf",
            ".png",
            ".csv",
        }
    methods = (out / "methods.md").read_text("utf-8")
    assert "on 20 cases of 20 patients" in methods and "over 18 comparisons" in methods
    assert "cut at" not in methods and "tolerance" not in methods
    assert "were joined from the 5 folds" in methods
    assert_as_the_manual_lists(out, has_all=True)
    cohort = pl.read_csv(out / "cohort.csv").filter(characteristic="centre")
    centres = api.read_result(tmp_path / "scored" / "unet").summary.strata["centre"]
    assert dict(cohort["value", "patients"].rows()) == {k: v.patients for k, v in centres.items()}
    by_centre = pl.read_csv(out / "subgroups.csv").filter(model="unet")["subgroup", "value"].rows()
    assert dict(by_centre) == pytest.approx(
        {k: v.metrics["mean_dice"].value for k, v in centres.items()}
    )

    (out / "figures" / "mine.png").write_text("kept")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # such as a missing glyph
        api.paper(tmp_path / "scored" / "unet", out, metrics=["nsd"], lang="zh")
    assert (out / "figures" / "mine.png").exists() and not (out / "tests.csv").exists()
    methods = (out / "methods.md").read_text("utf-8")
    assert "容差为 1 mm" in methods and "Holm" not in methods
    assert "write `dice`" in lesionscore(
        "paper", "scored", "--out", "p", "--metric", "dicee", cwd=tmp_path, status=2
    )


def test_lesions_get_their_curves(tmp_path):
    random, header = np.random.default_rng(0), "case_id,x,y,z"
    (tmp_path / "cases.csv").write_text("case_id\n" + "".join(f"c{n}\n" for n in range(40)))
    (tmp_path / "truth.csv").write_text("\n".join([header, *(f"c{n},0,0,0" for n in range(25))]))
    for name, error in (("a", 2), ("b", 5)):
        rows = (
            f"c{n},{random.normal(0, error)},0,0,{random.uniform(0, 1 - n / 50)}" for n in range(40)
        )
        (tmp_path / f"{name}.csv").write_text("\n".join([f"{header},confidence", *rows]))
    options = "--hit", "distance=4", "--cases", "cases.csv", "--out", "s"
    lesionscore("quick", "lesions", "truth.csv", "a.csv", "b.csv", *options, cwd=tmp_path)
    files = api.paper(tmp_path / "s", tmp_path / "p")
    assert {"froc", "pr", "roc", "calibration_case_ece"} <= {path.stem for path in files}
    assert_as_the_manual_lists(tmp_path / "p")
    roc = pl.read_csv(tmp_path / "p" / "figures" / "roc.csv").filter(model="b", operating=False)
    area = np.trapezoid(roc["y"], roc["x"])
    assert area == pytest.approx(api.read_result(tmp_path / "s" / "b").values["case_auc"])
    assert "25 reference lesions were scored." in (tmp_path / "p" / "methods.md").read_text("utf-8")


def test_subgroups_that_are_alike_seldom_differ_and_others_do():
    random, case = np.random.default_rng(0), np.arange(30)
    groups = np.split(case, [5, 15])

    def p_of(values, patient=case):
        return difference_p(Metric(Definition("x", ""), mean(case, values), case), groups, patient)

    assert np.mean([p_of(random.random(30)) <= 0.05 for _ in range(200)]) < 0.09
    assert p_of(random.random(30) + (case < 5)) < 0.01
    # One patient is in two of the groups.
    assert p_of(random.random(30) + 2 * (case < 5), case // 2) < 0.05
