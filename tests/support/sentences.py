"""Checks each generated sentence of a report against the result's tables."""

import re

import polars as pl
import pytest

from lesionscore import api
from lesionscore.language import ENGLISH
from lesionscore.protocols.registry import scorer_of
from lesionscore.report.cases.sentences import WHAT_HAPPENED
from lesionscore.report.metric_titles import title_of
from lesionscore.report.vocabulary import label_title, rounded, stratum_title, subject_title
from lesionscore.scoring.results.explanation import class_of

EVERY_ROW = """() => Object.entries(PAGE_DATA.lists).flatMap(([name, data]) => {
    const list = new Listing(name, data);
    return Array.from({ length: list.length }, (_, row) => {
        const other = name === "lesions" ? list.get("other", row) : null;
        const parts = name === "lesions" ? explainLesion(list, row) : explainRegion(list, row);
        const kept = name === "lesions" ? parts.slice(0, 2) : parts;
        const words = kept.flatMap((part) => part[1]).join(" ");
        return [name, list.key(row), other === null ? null : list.key(other), words];
    });
})"""
REASON_OF = {text: reason for reason, text in WHAT_HAPPENED.items()}
ABOUT_A_HIT = (
    "matched",
    "taken",
    "hit_below_threshold",
    "hit_suppressed",
    "hit_dropped",
    "spare",
    "further_hit",
    "on_ignored",
)
ABOUT_NO_HIT = ("too_far", "off_target", "no_prediction", "no_lesion")
OUTCOME_OF_HIT = {
    "hit_below_threshold": "below_threshold",
    "hit_suppressed": "suppressed",
    "hit_dropped": "dropped",
}


def number(text):
    return float(text.replace(",", "").replace("−", "-"))


def check_opening(page, result):
    """Every sentence must be one that is known here, so that a new one gets its check."""
    scores, counts, values = result.summary, result.counts, result.values
    lesions = result.outcomes.main.reference
    marks = result.outcomes.main.predictions
    missed = lesions.filter(outcome="fn")
    undelivered = result.outcomes.cases.filter(pl.col("delivery") != "delivered")

    def is_lowest_subgroup(found):
        name = "sensitivity" if scores.has_lesions else scores.headline
        least = 5 if "at least" in found[0] else 0
        of_groups = {
            stratum_title(column, value, ENGLISH): group.metrics[name].value
            for column, groups in scores.strata.items()
            for value, group in groups.items()
            if group.patients >= least
            and name in group.metrics
            and group.metrics[name].value is not None
        }
        lowest = of_groups[found[1]]
        return (
            lowest == min(of_groups.values())
            and (rounded(lowest), rounded(values[name])) == found.groups()[1:]
        )

    def is_lowest_label(found):
        rows = result.outcomes.regions.drop_nulls("dice").group_by("label").agg(pl.mean("dice"))
        means = {label_title(label, ENGLISH): dice for label, dice in rows.iter_rows()}
        return means[found[1]] == min(means.values()) and rounded(means[found[1]]) == found[2]

    def is_headline(found):
        figure = scores.headline_figure
        ends = [
            rounded(each)
            for each in (figure.value, figure.ci_low, figure.ci_high)
            if each is not None
        ]
        return (
            found[1] == title_of(scores.headline, figure.unit, ENGLISH)
            and [*filter(None, found.groups()[1:])] == ends
        )

    def are_without_value(found):
        titles = {title_of(name, None, ENGLISH) for name, value in values.items() if value is None}
        return set(re.sub(r"; and \d+ more", "", found[1]).split("; ")) <= titles

    def is_largest_loss(found):
        out_of = 1 if "total_score" in values and values["total_score"] is not None else 100
        score = values["total_score" if out_of == 1 else "clinical_score"] * out_of
        largest = max(api.losses(result).by_subject.values())
        return found.groups() == (f"{largest:.1f}", f"{100 - score:.1f}")

    checks = {
        r"“[^”]*” costs the most: ([\d.]+) of the ([\d.]+) points .*? 100\.": is_largest_loss,
        r"No points are lost\.": lambda _: api.losses(result).lost < 0.05,
        r"(?:The model .*?, on|Predictions for) ([\d,]+) cases? .*?\.(?= [A-Z]|$)": lambda f: (
            number(f[1]) == len(result.outcomes.real_cases)
        ),
        r"The reference holds ([\d,]+) lesions?\.": lambda f: (
            number(f[1]) == len(result.outcomes.main.lesions)
        ),
        r"It found ([\d,]+) of ([\d,]+) lesions?, and made ([\d,]+) false positives?\.": lambda f: (
            [*map(number, f.groups())]
            == [
                len(lesions.filter(outcome="tp")),
                len(result.outcomes.main.lesions),
                len(marks.filter(outcome="fp")),
            ]
        ),
        r"(?:Of the subgroups with at least 5 patients, )?[^.]*? is lowest in "
        r"(?:the subgroup )?“(.*?)”: ([\d.]+).*?, against ([\d.]+) overall\.": is_lowest_subgroup,
        r"([^.]*?) has the lowest Dice, ([\d.]+)\.": is_lowest_label,
        r"A label of the reference was missed altogether ([\d,]+) times?\.": lambda f: (
            number(f[1]) == len(result.outcomes.regions.filter(empty="prediction"))
        ),
        r"For ([\d,]+) cases?, nothing valid was delivered\.": lambda f: (
            number(f[1])
            == len(undelivered.filter(pl.col("real") | (pl.col("delivery") == "invalid")))
        ),
        r"Misses that this explains: (\d+) of (\d+)\.": lambda f: (
            [*map(number, f.groups())]
            == [len(missed.join(undelivered, "case", "semi")), len(missed)]
        ),
        r"Misses of the commonest kind: (\d+) of (\d+)\. (.*?\.)(?= [A-Z]|$)": lambda f: (
            f[3] in REASON_OF and number(f[1]) <= number(f[2]) == counts["fn"]
        ),
        r"These (?:metrics could not be tested on this data|have no value, and their rows say why)"
        r": (.*?)\.(?= [A-Z]|$)": are_without_value,
        r"Every metric of the rules was tested\.": lambda _: all(
            each.value is not None for each in scores.metrics.values() if each.family != "safe"
        ),
        r"Each was scored for: (.*?)\.": lambda f: (
            f[1].split(", ") == [subject_title(name, ENGLISH) for name in scores.findings]
        ),
        r"This is the validation set.*?test\.": lambda _: scores.provenance.set == "validation",
        r"(.*?) is ([\d.]+)(?: \(95% interval ([\d.]+) to ([\d.]+)\))?\.": is_headline,
    }
    for text in page.locator(".opening dd").all_inner_texts()[:-1]:
        while text:
            found, check = next(
                (
                    (re.match(form, text), check)
                    for form, check in checks.items()
                    if re.match(form, text)
                ),
                (None, None),
            )
            assert found and check(found), text
            text = text[found.end() :].strip()


def _box_iou(first, second):
    sides = [
        min(first[f"{axis}_max"], second[f"{axis}_max"])
        - max(first[f"{axis}_min"], second[f"{axis}_min"])
        for axis in "xy"
    ]
    shared = max(sides[0], 0) * max(sides[1], 0)
    areas = (
        (box["x_max"] - box["x_min"]) * (box["y_max"] - box["y_min"]) for box in (first, second)
    )
    return shared / (sum(areas) - shared or 1)


def check_rows(page, result):
    """Returns the reasons that were met."""
    outcomes, rows, by_case, seen = result.outcomes, {}, {}, set()
    track = scorer_of(result.rules)
    for task, matched in outcomes.tasks.items():
        for side, table in (("reference", matched.reference), ("prediction", matched.predictions)):
            table = table.with_columns(
                class_of(result.rules, table).alias("class"), side=pl.lit(side)
            )
            for row in table.drop("sketch", "outline").iter_rows(named=True):
                rows[f"{row['case_id']}|{task}|{side}|{row['lesion_id']}"] = row
                by_case.setdefault((row["case_id"], task, side), []).append(row)
    regions = {
        f"{row['case_id']}|{row['label']}": row
        for row in outcomes.regions.join(
            outcomes.cases.select("case", "case_id", "delivery"), "case"
        ).iter_rows(named=True)
    }
    by_class = bool(getattr(track, "class_attribute", None)) or track.name == "coco"
    for name, key, other_key, text in page.evaluate(EVERY_ROW):
        if name == "regions":
            _check_region(regions[key], text)
        elif key in rows:
            row = rows[key]
            opposite = "prediction" if row["side"] == "reference" else "reference"
            others = by_case.get((*key.split("|")[:2], opposite), [])
            seen.add(_check_lesion(row, rows.get(other_key), others, text, by_class))
    return seen


def _check_region(row, text):
    has_distance = any("hd95" in name for name in row)
    assert ("(penalty)" in text) == (bool(row["empty"]) and has_distance), text
    assert ("scored as empty" in text) == (row["delivery"] != "delivered"), text
    assert "are the same" not in text or row["dice"] == 1, text
    assert "prediction lacks" not in text or row["empty"] == "prediction", text
    assert "reference lacks" not in text or row["empty"] == "reference", text


def _check_lesion(row, other, others, text, by_class):
    reason = next(reason for sentence, reason in REASON_OF.items() if text.startswith(sentence))
    passes = re.findall(
        "which reaches the limit|apart, within the limit|lies in the reference", text
    )
    fails = re.findall(
        "which is under the limit|beyond the limit|the limit itself|lies outside", text
    )
    is_misnamed = reason in ("misnamed", "wrong_name")
    assert ("The reference calls it" in text) == is_misnamed, text
    if is_misnamed:
        assert passes and other["class"] != row["class"] and other["outcome"] in ("fn", "fp"), text
    elif other and by_class and None not in (other["class"], row["class"]):
        assert other["class"] == row["class"], text
    if reason in ABOUT_A_HIT and (passes or fails) and not other.get("crowd"):
        assert passes, text
    if reason in ABOUT_NO_HIT:
        assert not passes, text
    if reason in OUTCOME_OF_HIT:
        assert other["outcome"] == OUTCOME_OF_HIT[reason], text
    if reason in ("missing_case", "invalid_case"):
        assert row["delivery"] == reason.removesuffix("_case"), text

    could_match = [
        each
        for each in others
        if not each.get("ignore")
        and (not by_class or each["class"] == row["class"])
        and each.get("frame") == row.get("frame")
    ]
    if reason in ("no_prediction", "no_lesion"):
        assert not could_match, text
    if other and (said := re.search(r"centres are ([\d.,]+) ", text)):
        distance = sum(((row[axis] or 0) - (other[axis] or 0)) ** 2 for axis in "xyz") ** 0.5
        assert number(said[1]) == pytest.approx(distance, abs=0.006, rel=0.006), text
    if (
        row["geometry"] == "box"
        and row["z_min"] is None
        and all(each["geometry"] == "box" for each in others)
    ):
        if other and (said := re.search(r"IoU is ([\d.]+),", text)) and not other.get("crowd"):
            assert number(said[1]) == pytest.approx(_box_iou(row, other), abs=0.001), text
        # A near miss of the right class is never hidden.
        counted = [each for each in could_match if each["outcome"] in ("tp", "fp", "fn")]
        if row["outcome"] == "fn" and any(_box_iou(row, each) > 0 for each in counted):
            assert other and _box_iou(row, other) > 0, text
    return reason
