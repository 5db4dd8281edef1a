"""LUNA16's 55,677 real marks, as a whole process."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import COMMAND, cost_of, public_data, quickest, verdict


def main():
    data = public_data() / "luna16"
    truth, marks = data / "annotations.csv", data / "submissions" / "deeplung_dpn26.csv"
    series, excluded = (
        ("--series", data / "seriesuids.csv"),
        ("--excluded", data / "annotations_excluded.csv"),
    )
    with TemporaryDirectory() as scratch:
        quick = (
            COMMAND,
            "quick",
            "luna16",
            truth,
            marks,
            *series,
            *excluded,
            "--out",
            Path(scratch, "quick"),
        )
        without, full = (quickest(5, *quick, "--bootstrap", count).cpu for count in (0, 1000))
        verdict(
            f"{full:.2f} CPU s with 1000 resamples, {without:.2f} s without",
            full <= min(3, 1.5 * without),
        )
        cost_of(COMMAND, "import", "luna16", truth, *series, *excluded, "--reviewed", cwd=scratch)
        cost_of(COMMAND, "import", "luna16", marks, *series, "--model", "dpn26", cwd=scratch)
        inputs = "t1-lung_rules-v1_labels-v1", "lung_unnamed_dpn26"
        score, fragile = (
            quickest(2, COMMAND, name, *inputs, "--out", out, cwd=scratch).cpu
            for name, out in (("score", "scored"), ("fragile", "fragile"))
        )
        verdict(f"fragile takes {fragile:.1f} CPU s, and score {score:.1f}", fragile <= 3 * score)

    helping = quickest(5, COMMAND, "--help").wall
    verdict(f"--help takes {helping:.2f} s", helping < 0.5)
