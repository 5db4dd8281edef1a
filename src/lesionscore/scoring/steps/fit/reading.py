"""What a submission delivers against its package, in sentences, before anything is scored."""

from dataclasses import dataclass, replace

from lesionscore.execution import Runner
from lesionscore.inputs.contents import Package, Submission
from lesionscore.inputs.masks.label_names import unpaired_notes
from lesionscore.matching.outcomes import Outcomes
from lesionscore.matching.penalties import carries
from lesionscore.messages import Message
from lesionscore.metrics.attributes import undelivered
from lesionscore.scoring.steps.align import align
from lesionscore.scoring.steps.fit.check import Fit, fit_of
from lesionscore.scoring.steps.match import match
from lesionscore.tracks.cases import unanswered
from lesionscore.tracks.lesions import LesionTrack
from lesionscore.tracks.regions import RegionTrack


@dataclass(frozen=True)
class WhatWasRead:
    """`missing` is the number of cases without a delivery."""

    fit: Fit
    missing: int
    sentences: list[str]


def what_was_read(package: Package, submission: Submission, runner: Runner) -> WhatWasRead:
    """It may quote the reference, so it is never made of hidden labels for a team."""
    aligned = align(package, submission, runner)
    outcomes = replace(match(package, submission, aligned), regions=aligned.regions)
    fit = fit_of(package, submission, outcomes, runner)
    cases = outcomes.cases
    missing = len(cases.filter("real", delivery="missing"))
    invalid = len(cases.filter(delivery="invalid"))
    sentences: list[str] = [
        Message(
            "Of {cases} cases, {delivered} are delivered, {missing} are missing and {invalid} are "
            "invalid.",
            cases=len(cases),
            delivered=len(cases.filter(delivery="delivered")),
            missing=missing,
            invalid=invalid,
        )
    ]
    if isinstance(package.track, LesionTrack):
        sentences += _of_lesions(package, outcomes, fit)
    elif fit.share is not None:
        sentences.append(
            Message(
                "Fit: the masks that were sent have a mean Dice of {share:.2f}.", share=fit.share
            )
        )
    sentences += [
        Message(
            "{finding}: {count} cases have no answer, and count as wrong.", finding=name, count=n
        )
        for name, n in unanswered(package.rules, cases).items()
        if n
    ]
    if isinstance(package.track, RegionTrack):
        sentences += unpaired_notes(package, submission)
    return WhatWasRead(fit, missing, sentences)


def _of_lesions(package: Package, outcomes: Outcomes, fit: Fit) -> list[str]:
    rules = package.rules
    marks = outcomes.main.predictions
    sentences: list[str] = []
    if without_rows := len(outcomes.cases.filter("real", "without_rows")):
        sentences.append(
            Message(
                "{count} of them have no row, and count as having no finding.", count=without_rows
            )
        )
    if present := [
        name for name in rules.delivered if carries(rules, marks, name, predicted=True).any()
    ]:
        sentences.append(
            Message("Attributes present: {attributes}.", attributes=", ".join(present))
        )
    if absent := undelivered(rules, outcomes.main):
        sentences.append(
            Message(
                "Attributes absent, which will score 0: {attributes}.", attributes=", ".join(absent)
            )
        )
    if fit.share is not None:
        sentences.append(
            Message(
                "Fit: its {count} predictions find {share:.0%} of the lesions in the cases that "
                "were sent.",
                count=len(marks),
                share=fit.share,
            )
        )
    return sentences
