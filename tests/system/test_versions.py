"""One repository through new labels, rules and faults, with real Git and DVC."""

import json
import os
import re
import shlex

import numpy as np
import pytest
from support.commands import (
    COMMAND,
    ROOT,
    edit,
    git,
    lesionscore,
    new_repository,
    read_json,
    scores,
    shell,
)
from support.files import mark, nodule, site_rules, write_image, write_package, write_submission

LUNG, CHEST = "t1-lung/validation/team/model", "t8-chest_xray/validation/team/model"
BOX = {"finding": "Mass", "x_min": 0, "y_min": 0, "x_max": 9, "y_max": 9}


def run(root):
    return shell(COMMAND, "run", "--direct", cwd=root)


@pytest.mark.slow
def test_labels_rules_and_the_past(tmp_path):
    root = new_repository(tmp_path / "study")
    truth = [nodule("fixed", 40), nodule("stricter"), nodule("steady"), nodule("withdrawn")]
    truth[2]["density"], relabelled = "Solid", nodule("steady", density="GroundGlass")
    marks = [mark("fixed"), mark("stricter", 5.5), mark("steady"), mark("withdrawn")]
    chest = (
        write_package(tmp_path, "chest_xray", [BOX]),
        write_submission(tmp_path / "chest", "chest_xray", [BOX]),
    )
    lesionscore(
        "push",
        write_package(tmp_path, rows=truth),
        write_submission(tmp_path / "s", rows=marks),
        *chest,
        cwd=root,
    )
    run(root)
    first, recorded = (
        git("rev-parse", "HEAD", cwd=root),
        (root / "results" / LUNG / "scores.json").read_bytes(),
    )
    said = run(root)
    assert "recomputed" not in said and git("rev-parse", "HEAD", cwd=root) == first
    (root / "details" / LUNG / "matches.csv").unlink()
    assert (
        "bootstrap: recomputed 1 of 2" in run(root) and git("rev-parse", "HEAD", cwd=root) == first
    )

    site = site_rules(root / "rules", "lung", {"value: 0.6": "value: 0.5"})
    lesionscore(
        "push",
        write_package(
            tmp_path,
            rows=[nodule("fixed"), truth[1], relabelled],
            rules="v2",
            labels="v2",
            site=site,
        ),
        cwd=root,
    )
    assert "awaiting a run" in lesionscore("status", cwd=root)
    assert run(root).count("recomputed 1 of 2 results") == 4
    source = scores(root)["provenance"]
    assert (source["rules"], source["submission_rules"], source["withdrawn_cases"]) == (
        "v2",
        "v1",
        1,
    )
    history = json.loads(lesionscore("history", "--json", cwd=root))
    assert [(entry["track"], entry["metrics"]["sensitivity"]["n"]) for entry in history] == [
        ("lung", 3),
        ("lung", 4),
        ("chest_xray", 1),
    ]
    moved = shell("dvc", "metrics", "diff", first, cwd=root)
    assert "model.sensitivity" in moved and len(moved.splitlines()) < 10
    plots = json.loads(shell("dvc", "plots", "show", "--json", cwd=root))
    assert not plots.get("errors") and "fp_per_case" in str(plots) and "precision" in str(plots)

    (account,) = json.loads(lesionscore("diff", first, "HEAD", "--json", cwd=root))
    moved = {
        row["case_id"]: row["due_to"] for row in account["lesions"] if row["side"] == "reference"
    }
    assert [row["relabelled"] for row in account["lesions"] if row["relabelled"]] == [["density"]]
    assert moved == {
        "steady": ["labels"],
        "fixed": ["labels"],
        "stricter": ["rules"],
        "withdrawn": ["labels"],
    }
    assert account["metrics"]["sensitivity"]["parts"] == pytest.approx(
        {"labels": 5 / 24, "rules": -7 / 24, "submission": 0, "scorer": 0}
    )
    assert all(
        sum(row["parts"].values()) == pytest.approx(row["change"], abs=1e-9)
        for row in account["metrics"].values()
    )

    git("checkout", "--quiet", first, cwd=root)
    shell("dvc", "checkout", cwd=root)
    (root / "results" / LUNG / "scores.json").unlink()
    shell("dvc", "repro", "-f", cwd=root)
    assert (root / "results" / LUNG / "scores.json").read_bytes() == recorded


@pytest.mark.slow
def test_a_rejection_replaces_its_score_and_stops_nothing_else(tmp_path):
    root = new_repository(tmp_path / "study")
    package, submission = (
        write_package(tmp_path, rows=[nodule("a")]),
        write_submission(tmp_path / "s", rows=[mark("a")]),
    )
    chest = (
        write_package(tmp_path, "chest_xray", [BOX]),
        write_submission(tmp_path / "chest", "chest_xray", [BOX]),
    )
    lesionscore("push", package, submission, *chest, cwd=root)
    unreviewed = write_package(
        tmp_path, rows=[nodule("a", status="pending")], labels="v2", sealed=False
    )
    for _ in range(2):
        lesionscore("push", unreviewed, cwd=root, status=3)
    run(root)
    assert scores(root)["counts"]["tp"] == 1

    # The same size and time, which DVC alone would not see.
    stored = root / "data/t1-lung/packages" / package.name / "lesions.json"
    times = stored.stat()
    edit(stored, '"diameter_mm": 10', '"diameter_mm": 99')
    os.utime(stored, ns=(times.st_atime_ns, times.st_mtime_ns))
    shell("dvc", "repro", cwd=root)
    assert (scores(root)["status"], scores(root)["codes"], scores(root)["metrics"]) == (
        "rejected",
        ["hash_mismatch"],
        {},
    )
    assert scores(root, CHEST)["counts"]["tp"] == 1
    quality = read_json(root / "results" / "quality.json")
    assert (
        quality["rejected_packages"],
        quality["by_track"],
        quality["by_code"]["unreviewed_lesion"],
    ) == (2, {"lung": 2}, 1)

    assert "changed by hand" in lesionscore("pull", cwd=root)
    with (root / "validations" / "acceptance.yaml").open("a") as suite:
        suite.write(
            "  - {type: expect_column_values_to_be_in_set, "
            "kwargs: {column: track, value_set: [lung]}}\n"
        )
    run(root)
    assert (scores(root)["counts"]["tp"], scores(root, CHEST)["codes"]) == (1, ["policy"])


def test_the_tutorial(tmp_path):
    array = np.zeros((4, 6, 6), np.uint8)
    array[1:3, 1:5, 1:5] = 1
    write_image(tmp_path / "reference" / "a.nii.gz", array, (1, 2, 3))
    write_image(tmp_path / "prediction" / "a.nii.gz", np.roll(array, 1, axis=0), (1, 2, 3))
    scoring, looking = (
        block.splitlines()
        for block in re.findall(
            r"```sh\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.S
        )
    )
    assert len(scoring) <= 6
    folder = tmp_path
    for program, *arguments in map(shlex.split, scoring + looking):
        if program == "cd":
            folder /= arguments[0]
        else:
            said = (
                shell(COMMAND, *arguments, cwd=folder)
                if arguments == ["run"]
                else lesionscore(*arguments, cwd=folder)
            )
    assert "byte for byte" in said
    assert scores(folder, "t0-masks/validation/lab/unet")["metrics"]["label_1_dice"]["value"] == 0.5
    assert (folder / "reports/t0-masks/validation/lab/unet/report.html").is_file()


@pytest.mark.slow
def test_public_data_through_the_pipeline(public_data, tmp_path):
    root, luna, kits, prostate = (
        new_repository(tmp_path / "study"),
        *(public_data / name for name in ("luna16", "kits", "prostate_lesions")),
    )
    series = "--series", luna / "seriesuids.csv"
    lesionscore(
        "import",
        "luna16",
        luna / "annotations.csv",
        *series,
        "--excluded",
        luna / "annotations_excluded.csv",
        "--reviewed",
        cwd=tmp_path,
    )
    lesionscore(
        "import",
        "luna16",
        luna / "submissions/deeplung_dpn26.csv",
        *series,
        "--model",
        "m",
        cwd=tmp_path,
    )
    for folder, options in (
        (kits, []),
        (kits, ["--track", "kidney", "--only", "2,3"]),
        (prostate, ["--track", "prostate"]),
    ):
        lesionscore("import", "masks", folder / "reference", *options, "--reviewed", cwd=tmp_path)
        lesionscore(
            "import", "masks", folder / "prediction", *options, "--model", "m", cwd=tmp_path
        )
    lesionscore("push", *tmp_path.glob("t?-*"), *tmp_path.glob("*_m"), cwd=root)
    run(root)
    masks, lung, kidney, gland = (
        scores(root, f"{track}/validation/unnamed/m")
        for track in ("t0-masks", "t1-lung", "t2-kidney", "t5-prostate")
    )
    regions = [case["regions"] for case in read_json(kits / "expected.json")["cases"].values()]
    for ours, theirs in (("dice", "dice"), ("hd95_mm", "hd95"), ("assd_mm", "assd")):
        assert masks["metrics"][f"label_2_{ours}"]["value"] == pytest.approx(
            np.mean([case["tumor"]["medpy"][theirs] for case in regions])
        )
    assert kidney["counts"]["tp"] + kidney["counts"]["fn"] == sum(
        case["mass"]["components_26"]["reference"] for case in regions
    )
    assert (gland["counts"]["tp"], gland["counts"]["fn"], gland["counts"]["resampled_cases"]) == (
        49,
        10,
        0,
    )
    # The lung limit is wider than LUNA16's radius, so it finds no fewer.
    assert lung["counts"]["tp"] + lung["counts"]["fn"] == 1186 and lung["counts"]["tp"] >= 1136
