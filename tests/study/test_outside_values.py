"""DIAG and READ against pROC, RJafroc, OR-DBM MRMC, dcurves, scikit-learn and statsmodels."""

import itertools

import msgspec
import polars as pl
import pytest
from support.commands import read_json

from lesionscore import api

AT_THRESHOLD = ("sensitivity", "specificity", "ppv", "npv", "f1", "balanced_accuracy", "mcc")
RENAMED = {"ap": "auc_pr", "slope": "calibration_slope", "intercept": "calibration_intercept"}
DEFINED = {*AT_THRESHOLD, *RENAMED, "auc", "brier"}


def close(expected):
    """A text has its printed digits."""
    if isinstance(expected, str):
        return pytest.approx(float(expected), abs=10.0 ** -len(expected.partition(".")[2]))
    return pytest.approx(expected, abs=1e-6)


def assert_holds(ours, expected, least):
    """Every value of `expected` that has our name. So many must be compared."""
    shared = expected.keys() & ours.keys()
    assert len(shared) >= least
    assert {key: ours[key] for key in shared} == {key: close(expected[key]) for key in shared}


def of_estimate(estimate):
    named = {"estimate": estimate.value, "lower": estimate.ci_low, "upper": estimate.ci_high}
    return named | {
        "se": estimate.se,
        "df": estimate.df,
        "p": estimate.p,
        "t": estimate.value / estimate.se,
    }


def assert_figures(result, subject, expected):
    wanted = {RENAMED.get(key, key): expected[key] for key in DEFINED & expected.keys()}
    # One model's scores leave 0 to 1 for two findings. DIAG-2 judges each finding on its own.
    if wanted.get("brier", 0) is None and subject not in ("edema", "pleural_effusion"):
        del wanted["brier"]
    assert wanted
    ours = {key: result.values[f"{subject}_{key}"] for key in wanted}
    assert ours == {key: None if value is None else close(value) for key, value in wanted.items()}
    if "tp" in expected and "." not in subject:
        (tp, fn, _), (fp, tn, _) = result.summary.metrics[f"{subject}_accuracy"].confusion.counts
        assert_holds({"tp": tp, "fn": fn, "fp": fp, "tn": tn}, expected, 4)


@pytest.mark.parametrize(
    ("name", "key"),
    [("vandyke", "jackknife"), ("vandyke", "jackknife_printed"), ("tony", "jackknife")],
)
def test_two_conditions(public_data, name, key):
    folder = public_data / "readers" / name
    expected = read_json(folder / "expected.json")[key]
    tables = {"ratings": folder / "ratings.csv"}
    if name == "tony":
        tables = {"ratings": folder / "marks.csv", "lesions": folder / "lesions.csv"}
    found = api.readers(folder / "cases.csv", **tables).analyses[0]
    for condition, own in found.conditions.items():
        assert_holds(own.readers, expected["fom"][condition], 5)
        parts = of_estimate(own.mean) | msgspec.structs.asdict(own.components)
        assert_holds(parts, expected["each_condition"][condition], 6)
    components = expected["variance_components"] | expected.get("mean_squares", {})
    assert_holds(msgspec.structs.asdict(found.components), components, 6)
    tests = expected["random_readers_random_cases"]
    assert_holds(msgspec.structs.asdict(found.overall), tests, 4)
    (row,) = found.differences
    assert_holds(of_estimate(row.estimate), tests["differences"][f"{row.first} - {row.second}"], 7)


def test_other_figures_of_marks(public_data):
    folder = public_data / "readers" / "tony"
    expected = read_json(folder / "expected.json")["other_figures"]
    lowest = pl.read_csv(folder / "marks.csv")["rating"].min()
    study = api.readers(
        folder / "cases.csv", folder / "marks.csv", lesions=folder / "lesions.csv", threshold=lowest
    )
    for ours, theirs in {"case_auc": "highest_rating_auc", "sensitivity": "lesions_marked"}.items():
        for condition, own in study.analysis(ours).conditions.items():
            assert_holds(own.readers, expected[theirs][condition], 5)


def test_a_model_against_the_readers(public_data):
    folder = public_data / "readers" / "cad_vs_radiologists"
    expected = read_json(folder / "expected.json")["standalone"]
    found = api.readers(folder / "cases.csv", folder / "ratings.csv", standalone="CAD").analyses[0]
    ((row,), (readers,)) = found.against_model, found.conditions.values()
    parts = of_estimate(row.estimate) | msgspec.structs.asdict(row.components)
    assert_holds(parts, expected["random_readers_random_cases"], 10)
    assert_holds(readers.readers, expected["fom"], 9)
    assert_holds(of_estimate(readers.mean), expected["readers_alone"], 5)
    assert_holds(of_estimate(found.model), expected["cad_alone"], 4)


def test_the_size_of_a_study(public_data):
    folder = public_data / "readers" / "vandyke"
    first, second, third = read_json(folder / "expected.json")["power"]
    tables = folder / "cases.csv", folder / "ratings.csv"
    for each in (first, second):
        effect = None if each["effect"] == "observed" else each["effect"]
        study = api.readers(*tables, sizes=[(each["readers"], each["cases"])], effect=effect)
        assert study.sizing.sizes[0].power == close(each["power"])
    (size,) = (each for each in api.readers(*tables, power=0.8).sizing.sizes if each.readers == 6)
    assert (size.patients, size.power) == (
        third["fewest_cases_for_power_0_8"],
        close(third["power"]),
    )


def scored_column(table, column, **options):
    return api.quick_diagnosis(
        table, table, findings=[f"positive={column}"], bootstrap=0, **options
    )


def assert_delong(results, metric, expected):
    rows = api.compare(results, metrics=[metric], bootstrap=100).comparisons
    ours = {frozenset((row.first, row.second)): row.delong_p for row in rows}
    assert ours == {
        frozenset(pair.split(" - ")): close(each["p"]) for pair, each in expected.items()
    }


def assert_net_benefit(result, subject, expected):
    rows = result.tables["net_benefit"].filter(finding=subject)
    rows = rows.filter(pl.col("threshold").round(9).is_in(expected["thresholds"]))
    assert rows["net_benefit"].to_list() == close(expected["model"])
    assert rows["treat_all"].to_list() == close(expected["treat_all"])


def test_markers_on_any_scale(public_data):
    folder = public_data / "diagnosis" / "asah"
    expected = read_json(folder / "expected.json")
    results = {
        name: scored_column(folder / "cases.csv", name) for name in ("wfns", "s100b", "ndka")
    }
    for name, result in results.items():
        assert_figures(result, "positive", expected["ranking"][name])
        for gender, each in expected["delong"]["groups"][name]["each"].items():
            stratum = result.summary.strata["gender"][gender]
            assert stratum.metrics["positive_auc"].value == close(each["auc"])
    assert_delong(results, "positive_auc", expected["delong"]["paired"])
    for name, threshold in (("wfns", 4), ("s100b", 0.22)):
        result = scored_column(folder / "cases.csv", name, threshold=threshold)
        assert_figures(result, "positive", expected["decisions"][f"{name} >= {threshold}"])


def test_several_findings(public_data):
    folder = public_data / "diagnosis" / "chexpert"
    expected = read_json(folder / "expected.json")
    results = {
        path.stem: api.quick_diagnosis(folder / "reference.csv", path, bootstrap=0)
        for path in (*folder.glob("models/*.csv"), *folder.glob("readers/*.csv"))
    }
    models = {name: results[name] for name in expected["scores"] if name != "computed_by"}
    for finding in expected["positives"]:
        subject = finding.lower().replace(" ", "_")
        for part in ("scores", "decisions"):
            for name in expected[part].keys() - {"computed_by"}:
                assert_figures(results[name], subject, expected[part][name]["per_class"][finding])
        assert_figures(results["jfaboy"], subject, expected["calibration"]["jfaboy"][finding])
        assert_delong(models, f"{subject}_auc", expected["delong"][finding]["paired"])
    for name, result in models.items():
        assert result.values["mean_auc"] == close(expected["scores"][name]["macro_auc"])


def test_classes(public_data):
    folder = public_data / "diagnosis" / "ham10000"
    expected = read_json(folder / "expected.json")
    whole = expected["multiclass"]
    result = api.quick_diagnosis(
        folder / "reference.csv", folder / "probabilities.csv", bootstrap=0
    )
    names = {"macro_f1": "f1", "auc_ovr_macro": "macro_auc", "auc_ovr_weighted": "auc"}
    names |= {name: name for name in ("accuracy", "balanced_accuracy", "mcc")}
    assert_holds(
        {theirs: result.values[f"label_{ours}"] for theirs, ours in names.items()}, whole, 6
    )
    confusion = result.summary.metrics["label_accuracy"].confusion
    assert [row[:-1] for row in confusion.counts] == whole["confusion"]
    for name, each in whole["per_class"].items():
        assert_figures(result, f"label.{name}", each)
    assert_figures(result, "label.mel", expected["melanoma_calibration"])
    assert_net_benefit(result, "label.mel", expected["melanoma_net_benefit"])


def test_decision_curves(public_data):
    folder = public_data / "diagnosis" / "dcurves_binary"
    expected = read_json(folder / "expected.json")
    names = "cancerpredmarker", "marker_risk"
    results = {name: scored_column(folder / "cases.csv", name) for name in names}
    for name, part in itertools.product(names, ("ranking", "calibration")):
        assert_figures(results[name], "positive", expected[part][name])
    assert_delong(results, "positive_auc", expected["delong"]["paired"])
    assert_net_benefit(results[names[0]], "positive", expected["net_benefit"])
    by_r = pl.read_csv(folder / "net_benefit_by_r.csv").filter(
        pl.col("threshold").is_between(0.005, 0.995)
    )
    for name in set(by_r["score"]) - {"all", "none"}:
        theirs = by_r.filter(score=name).with_columns(pl.col("threshold").round(9))
        ours = scored_column(folder / "cases.csv", name).tables["net_benefit"]
        both = theirs.join(ours.with_columns(pl.col("threshold").round(9)), "threshold")
        assert len(both) == len(theirs)
        assert both["net_benefit_right"].to_list() == close(
            (both["net_benefit"] + both["harm"]).to_list()
        )


def test_grades(public_data):
    folder = public_data / "diagnosis" / "vandyke_grades"
    expected = read_json(folder / "expected.json")["kappa"]
    for pair in expected.keys() - {"computed_by"}:
        first, second = pair.split(" - ")
        finding = f"{first}={second}:grade:1,2,3,4,5"
        table = folder / "grades.csv"
        result = api.quick_diagnosis(table, table, findings=[finding], bootstrap=0)
        assert result.values[f"{first}_kappa"] == close(expected[pair]["quadratic"])
