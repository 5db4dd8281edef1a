"""A submission against the package that it is to be scored on."""

from dataclasses import replace

import polars as pl

from lesionscore.errors import Problem, Problems
from lesionscore.inputs.contents import Package, Submission, strangers, stray_masks
from lesionscore.inputs.manifests import SUBMISSION_FILE, SubmissionManifest
from lesionscore.inputs.units import in_mm
from lesionscore.tracks.registry import track_for


def rule_problems(manifest: SubmissionManifest, track: str, rules: str) -> list[Problem]:
    if (manifest.track, manifest.rules) == (track, rules):
        return []
    cause = f"it was made for {manifest.track} rules {manifest.rules}, but the package is {track} rules {rules}"
    return [
        Problem(
            "rule_mismatch",
            SUBMISSION_FILE,
            cause,
            "score it on its own track and rules, or correct it",
        )
    ]


def named_cases(submission: Submission) -> set[str]:
    """Every case for which something was delivered (GEN-6)."""
    tables = (submission.lesions, submission.bone, submission.cases)
    files = (submission.masks, *submission.structures.values())
    return set[str]().union(*(table["case_id"].unique() for table in tables), *files)


def unknown_case_problems(submission: Submission, package: Package) -> list[Problem]:
    known, problems = package.cases["case_id"], []
    for table in (submission.lesions, submission.bone, submission.cases, submission.duplicates):
        for column in {"case_id", "duplicate_of"} & set(table.columns) if len(table) else ():
            problems += strangers(table["file"][0], table, known, column)
    return sorted(problems) + stray_masks(submission.masks, submission.structures, known)


def admit(submission: Submission, package: Package, *, first_time: bool = True) -> Submission:
    """The submission in mm, without cases that the package lacks, and with all that voids a case.

    A stored submission meets later packages too. Cases withdrawn since are then no fault of its own.
    """
    if first_time:
        Problems(
            rule_problems(submission.manifest, package.rules.track, package.rules.version)
            + unknown_case_problems(submission, package)
        ).raise_any()
    known = package.cases["case_id"]

    def kept(table: pl.DataFrame) -> pl.DataFrame:
        return table.filter(pl.col("case_id").is_in(known.implode()))

    lesions, bone = kept(submission.lesions), kept(submission.bone)
    if submission.manifest.units == "px":
        lesions, bone = (
            in_mm(lesions, package.cases, package.lesions),
            in_mm(bone, package.cases, package.bone),
        )
    voiding = [*_by_case(submission.voiding, package)]
    for key in track_for(package.rules).required_keys(package.lesions.filter(~pl.col("ignore"))):
        absent = (
            lesions.filter(~pl.col(f"has.{key}")) if f"has.{key}" in lesions.columns else lesions
        )
        voiding += [
            Problem(
                "schema",
                file,
                f"the key {key} is absent",
                "write null where it does not apply",
                row,
                case,
            )
            for file, row, case in absent.select("file", "row", "case_id").iter_rows()
        ]
    withdrawn = sorted(named_cases(submission) - set(known))
    return replace(
        submission,
        lesions=lesions,
        bone=bone,
        cases=kept(submission.cases),
        voiding=voiding,
        withdrawn=withdrawn,
    )


def _by_case(voiding: list[Problem], package: Package) -> list[Problem]:
    """An unreadable file is known only by its folder, which may be the patient's."""
    cases = {
        patient: [*own]
        for patient, own in package.cases.group_by("patient_id").agg("case_id").iter_rows()
        if len(own) == 1
    }
    cases |= {case: [case] for case in package.cases["case_id"]} if voiding else {}
    return [
        replace(problem, case=case)
        for problem in voiding
        for case in cases.get(problem.case, [problem.case])
    ]
