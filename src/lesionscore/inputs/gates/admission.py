"""A submission against the package that it is to be scored on."""

from dataclasses import replace

import polars as pl

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.manifests import SUBMISSION_FILE, SubmissionManifest, case_digest
from lesionscore.inputs.tables.units import in_mm, needs_scaling
from lesionscore.inputs.tables.unknown_cases import unknown_in_masks, unknown_in_table
from lesionscore.matching.columns import HAS_KEY
from lesionscore.messages import Message
from lesionscore.spelling import first_few
from lesionscore.tracks.lesions import LesionTrack, as_lesion_track

SHOWN_CASES = 5


def rule_problems(manifest: SubmissionManifest, track: str, rules: str) -> list[Problem]:
    """A problem if a submission was made for another track or rule version."""
    if (manifest.track, manifest.rules) == (track, rules):
        return []
    cause = Message(
        "it was made for {track} rules {rules}, but the package is {other_track} rules "
        "{other_rules}",
        track=manifest.track,
        rules=manifest.rules,
        other_track=track,
        other_rules=rules,
    )
    fix = Message("score it on its own track and rules, or correct it")
    return [Problem("rule_mismatch", SUBMISSION_FILE, cause, fix)]


def named_cases(submission: Submission) -> set[str]:
    """Every case for which something was delivered (GEN-6)."""
    in_tables = (
        table["case_id"].unique() for table in (*submission.tasks.values(), submission.cases)
    )
    return set(submission.masks).union(*in_tables, *submission.structures.values())


def _left_out(submission: Submission, package: Package) -> list[str]:
    """Its cases that the labels' import left out. A model may well have run on them."""
    if not (digests := set(package.manifest.left_out)):
        return []
    named = named_cases(submission) - set(package.cases["case_id"])
    return sorted(case for case in named if case_digest(case) in digests)


def unknown_case_problems(submission: Submission, package: Package) -> list[Problem]:
    """A problem for each case that the submission names and the package lacks."""
    known = pl.concat(
        [package.cases["case_id"], pl.Series(_left_out(submission, package), dtype=pl.String)]
    )
    problems = []
    for table in (*submission.tasks.values(), submission.cases, submission.duplicates):
        for column in ("case_id", "duplicate_of"):
            if len(table) and column in table.columns:
                problems += unknown_in_table(table["file"][0], table, known, column)
    if submission.case_files:  # the tables were made of those files, so their rows tell nothing
        problems = list({each.case: replace(each, row=0) for each in problems}.values())
    return sorted(problems) + unknown_in_masks(submission.masks, submission.structures, known)


def admit(submission: Submission, package: Package, *, first_time: bool = True) -> Submission:
    """The submission in the track's unit, with only the package's cases and all its invalid ones.

    A stored submission meets later packages too. A case withdrawn since is then not its fault.
    """
    if first_time:
        mismatches = rule_problems(submission.manifest, package.rules.track, package.rules.version)
        Problems(mismatches + unknown_case_problems(submission, package)).raise_any()
    _refuse_other_dimensions(submission.lesions, package)
    is_known = pl.col("case_id").is_in(package.cases["case_id"].implode())

    def admitted(rows: pl.DataFrame, reference: pl.DataFrame) -> pl.DataFrame:
        if needs_scaling(submission.manifest, package.track):
            return in_mm(rows.filter(is_known), package.cases, reference)
        return rows.filter(is_known)

    lesions = admitted(submission.lesions, package.lesions)
    notes = list(submission.notes)
    if left_out := _left_out(submission, package):
        notes.append(
            Message(
                "{count} of its cases are not scored, since the labels leave them out: {cases}",
                count=len(left_out),
                cases=first_few(left_out, SHOWN_CASES),
            )
        )
    return replace(
        submission,
        notes=notes,
        lesions=lesions,
        subtasks={
            name: admitted(rows, package.subtasks[name])
            for name, rows in submission.subtasks.items()
        },
        cases=submission.cases.filter(is_known),
        voiding=[*_by_case(submission.voiding, package), *_absent_keys(lesions, package)],
        withdrawn=sorted(named_cases(submission) - set(package.cases["case_id"])),
    )


def _refuse_other_dimensions(lesions: pl.DataFrame, package: Package) -> None:
    shapes = lesions.filter(pl.col("geometry").is_in(["box", "point"]))
    has_depth = shapes.select(pl.coalesce("z", "z_min").is_not_null().any()).item()
    if shapes.is_empty() or not package.rules.matching:
        return
    if has_depth != (as_lesion_track(package.track).dimensions == 3):
        cause = Message(
            "its lesions are {value}-D, but the reference's are not", value=3 if has_depth else 2
        )
        raise refusal(shapes["file"][0], cause, Message("give both sides the same dimensions"))


def _absent_keys(lesions: pl.DataFrame, package: Package) -> list[Problem]:
    if not isinstance(package.track, LesionTrack):
        return []
    problems = []
    for key in package.track.required_keys(package.lesions.filter(~pl.col("ignore"))):
        absent = (
            lesions.filter(~pl.col(HAS_KEY + key)) if HAS_KEY + key in lesions.columns else lesions
        )
        cause = Message("the key {key} is absent", key=key)
        fix = Message("write null where it does not apply")
        problems += [
            Problem("schema", file, cause, fix, row, case)
            for file, row, case in absent.select("file", "row", "case_id").iter_rows()
        ]
    return problems


def _by_case(problems: list[Problem], package: Package) -> list[Problem]:
    """An unreadable file is known only by its folder, which may be named for the patient."""
    if not problems:
        return []
    by_patient = package.cases.group_by("patient_id").agg("case_id").iter_rows()
    case_of = {patient: cases[0] for patient, cases in by_patient if len(cases) == 1}
    case_of |= {case: case for case in package.cases["case_id"]}
    return [replace(problem, case=case_of.get(problem.case, problem.case)) for problem in problems]
