"""A report's plain sentences: what was scored, how well, where it fails, what was not tested."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from lesionscore.language import Words
from lesionscore.messages import SEMICOLON, Message
from lesionscore.metrics.figure import Figure
from lesionscore.report import vocabulary
from lesionscore.report.cases.sentences import WHAT_HAPPENED
from lesionscore.report.context import Departure
from lesionscore.report.curves import FP_LEVELS
from lesionscore.report.losses import largest_loss
from lesionscore.report.metric_titles import title_of
from lesionscore.report.vocabulary import (
    label_title,
    rounded,
    stratum_title,
    subject_title,
    track_title,
)
from lesionscore.scoring.privacy.release import LEAST_PATIENTS
from lesionscore.scoring.privacy.sharing import LEAST_SHARED, TOO_FEW
from lesionscore.scoring.results.scores import Scores
from lesionscore.study.losses import Losses

MOST_NAMED = 6
NOTABLE_GAP = 0.03  # between a subgroup and all cases
OFF_THE_CURVE = 0.02  # of sensitivity; a smaller gap is hidden by the dot itself
DEPARTURES = {
    "amended": Message("The registration was amended on {time}: {reason}"),
    "amended_quietly": Message("The registration was amended on {time}."),
    "rules": Message("The rules are {used}, which differ from the registered {registered}."),
    "guideline": Message("The guideline is {used}, not the registered {registered}."),
    "late_package": Message("The test labels were pushed on {time}, after the freeze of {freeze}."),
    "changed_labels": Message(
        "The test labels were changed on {time}, after a model was scored on them."
    ),
    "early_run": Message("The model first ran on the test set on {time}, before the registration."),
    "fixed_threshold": Message("The submission does not keep to {rule}, as was registered."),
    "threshold": Message("The threshold is {used}, but {rule} chose {chosen}."),
}


def _with_interval(figure: Figure, say: Words) -> str:
    if figure.ci_low is None:
        return rounded(figure.value)
    ends = {"low": rounded(figure.ci_low), "high": rounded(figure.ci_high)}
    return say("{value} (95% interval {low} to {high})", value=rounded(figure.value), **ends)


def opening(
    scores: Scores,
    dice_by_label: Mapping[str, str],
    misses: Mapping[str, int],
    say: Words,
    losses: Losses | None = None,
) -> list[tuple[str, str]]:
    """Each question that has an answer.

    `dice_by_label` names each label's mean Dice, and `misses` counts the misses by their reason.
    """
    weak_points = [*_weak_points(scores, dice_by_label, say)] or _commonest_miss(misses, say)
    parts = (
        (say("What was scored"), _what(scores, say)),
        (say("How well"), _how_well(scores, say)),
        (say("Points lost"), [largest_loss(losses, say)] if losses else []),
        (say("Where it fails"), [*weak_points, *_undelivered(scores, say)]),
        (say("What was not tested"), _not_tested(scores, say)),
    )
    answers = ((question, say.sentences(sentences)) for question, sentences in parts)
    return [(question, answer) for question, answer in answers if answer]


def _what(scores: Scores, say: Words) -> Iterator[str]:
    source = scores.provenance
    counts = scores.counts
    cases = say.counted(counts["cases"], "{count} case", "{count} cases")
    if source.versioned:
        yield say(
            "The model {model} of the team {team}, on {cases} with the labels {labels}.",
            model=source.model,
            team=source.team,
            cases=cases,
            labels=source.labels,
        )
    else:
        task = track_title(scores.track, say)
        yield say("Predictions for {cases} ({task}).", cases=cases, task=task)
    if scores.release:
        yield say(
            "This is a hidden test set. Only overall figures that rest on at least {count} "
            "patients are shown, to three decimals. A manager has the whole result.",
            count=LEAST_PATIENTS,
        )
    elif scores.has_lesions:
        lesions = say.counted(counts["tp"] + counts["fn"], "{count} lesion", "{count} lesions")
        yield say("The reference holds {lesions}.", lesions=lesions)
    elif scores.findings:
        names = say.listed(subject_title(name, say) for name in scores.findings)
        yield say("Each was scored for: {findings}.", findings=names)


def _how_well(scores: Scores, say: Words) -> Iterator[str]:
    counts = scores.counts
    if scores.has_lesions and not scores.release:
        yield say(
            "It found {found} of {lesions}, and made {false}.",
            found=f"{counts['tp']:,}",
            lesions=say.counted(counts["tp"] + counts["fn"], "{count} lesion", "{count} lesions"),
            false=say.counted(counts["fp"], "{count} false positive", "{count} false positives"),
        )
    figure = scores.headline_figure
    if scores.headline and figure and figure.value is not None:
        title = title_of(scores.headline, figure.unit, say)
        yield say("{metric} is {value}.", metric=title, value=_with_interval(figure, say))


def _weak_points(scores: Scores, dice_by_label: Mapping[str, str], say: Words) -> Iterator[str]:
    values = scores.values
    labels = {
        label: value
        for label, name in dice_by_label.items()
        if (value := values.get(name)) is not None
    }
    if len(set(labels.values())) > 1:
        label = min(labels, key=labels.__getitem__)
        facts = {"label": label_title(label, say), "value": rounded(labels[label])}
        if len(labels) < len(dice_by_label):
            yield say(
                "Of the labels that are shown, {label} has the lowest Dice, {value}.", **facts
            )
        else:
            yield say("{label} has the lowest Dice, {value}.", **facts)
    if missed := scores.counts.get("empty_prediction"):
        times = say.counted(missed, "{count} time", "{count} times")
        yield say("A label of the reference was missed altogether {times}.", times=times)
    yield from _weakest_finding(scores, say)
    yield from _weakest_subgroup(scores, say)


def _weakest_finding(scores: Scores, say: Words) -> Iterator[str]:
    """Among several binary findings, or else among the classes of the leading one."""
    lead = scores.headline_figure
    values = scores.values
    names = list(lead.mean_of) if lead and scores.headline == "mean_auc" else []
    if lead and lead.subject and scores.has_findings:
        of_a_class = re.compile(rf"{lead.subject}\.((?!_at_[\d.]+_).)+_sensitivity")
        names = list(filter(of_a_class.fullmatch, values))
    known = {name: value for name in names if (value := values.get(name)) is not None}
    is_hidden = any(scores.metrics[name].reason == TOO_FEW for name in names if name in values)
    if len(set(known.values())) > 1 and not is_hidden:
        name = min(known, key=known.__getitem__)
        yield say(
            "The lowest of its kind is “{metric}”, at {value}.",
            metric=title_of(name, None, say),
            value=_with_interval(scores.metrics[name], say),
        )


def _undelivered(scores: Scores, say: Words) -> Iterator[str]:
    if not scores.undelivered_cases:
        return
    cases = say.counted(scores.undelivered_cases, "{count} case", "{count} cases")
    yield say("For {cases}, nothing valid was delivered.", cases=cases)
    if scores.counts.get("fn"):
        facts = {"count": scores.counts.get("fn_undelivered"), "all": scores.counts["fn"]}
        if facts["count"] is not None:
            yield say("Misses that this explains: {count} of {all}.", **facts)


def not_in_subgroups(scores: Scores, say: Words) -> list[str]:
    """For each column, the cases that are in no subgroup, and the subgroups that are hidden."""
    sentences = []
    for column, left_out in scores.left_out.items():
        title = subject_title(column, say)
        if left_out.cases:
            text = say(
                "{column}: cases in no subgroup, since their value is empty or rare: {count}."
            )
            sentences.append(say(text, column=title, count=left_out.cases))
        if left_out.hidden_groups:
            text = say("{column}: subgroups hidden so that no patient can be singled out: {count}.")
            sentences.append(say(text, column=title, count=left_out.hidden_groups))
    return sentences


def _commonest_miss(misses: Mapping[str, int], say: Words) -> Iterator[str]:
    if misses:
        reason = max(misses, key=misses.__getitem__)
        facts = {"count": misses[reason], "all": sum(misses.values())}
        yield say("Misses of the commonest kind: {count} of {all}.", **facts)
        yield say(WHAT_HAPPENED[reason])


def _weakest_subgroup(scores: Scores, say: Words) -> Iterator[str]:
    name = "sensitivity" if scores.has_lesions else scores.headline
    overall = scores.metrics.get(name or "")
    if not name or overall is None or overall.value is None or overall.direction != "higher":
        return
    subgroups = [
        (figure.value, column, value, figure, part.patients)
        for column, parts in scores.strata.items()
        for value, part in parts.items()
        if (figure := part.metrics.get(name)) and figure.value is not None
    ]
    large = [each for each in subgroups if each[-1] >= LEAST_SHARED]
    if not large:
        return
    lowest, column, value, figure, _ = min(large, key=lambda each: each[0])
    if lowest >= overall.value - NOTABLE_GAP:
        return
    yield say(
        _lowest_among(scores, has_lower=any(each[0] < lowest for each in subgroups), say=say),
        metric=title_of(name, overall.unit, say),
        subgroup=stratum_title(column, value, say),
        value=_with_interval(figure, say),
        overall=rounded(overall.value),
        least=LEAST_SHARED,
    )


def _lowest_among(scores: Scores, *, has_lower: bool, say: Words) -> str:
    """A subgroup is the lowest only among those that were looked at."""
    if any(left_out.hidden_groups for left_out in scores.left_out.values()):
        return say(
            "Of the subgroups that are shown, {metric} is lowest in “{subgroup}”: {value}, "
            "against {overall} overall."
        )
    if has_lower:
        return say(
            "Of the subgroups with at least {least} patients, {metric} is lowest in “{subgroup}”: "
            "{value}, against {overall} overall."
        )
    return say(
        "{metric} is lowest in the subgroup “{subgroup}”: {value}, against {overall} overall."
    )


def _named(metrics: list[str], say: Words) -> str:
    titles = [title_of(name, None, say) for name in metrics[:MOST_NAMED]]
    named = say(SEMICOLON).join(titles)
    if len(metrics) > MOST_NAMED:
        return say("{names}; and {count} more", names=named, count=len(metrics) - MOST_NAMED)
    return named


def _not_tested(scores: Scores, say: Words) -> Iterator[str]:
    if scores.release:
        return
    undefined = {
        name: figure
        for name, figure in scores.metrics.items()
        if figure.value is None and figure.family != "safe" and figure.reason != TOO_FEW
        if "." not in name or not figure.subject  # a single class's figures stay in their rows
    }
    if untested := [name for name, figure in undefined.items() if not figure.is_tested]:
        named = _named(untested, say)
        yield say("These metrics could not be tested on this data: {metrics}.", metrics=named)
    if others := [name for name, figure in undefined.items() if figure.is_tested]:
        named = _named(others, say)
        yield say("These have no value, and their rows say why: {metrics}.", metrics=named)
    if not undefined and not any(
        each.value is None and each.subject for each in scores.metrics.values()
    ):
        yield say("Every metric of the rules was tested.")
    if scores.provenance.set == "validation":
        yield say("This is the validation set, which teams can see. It is not an independent test.")


def departure_text(departure: Departure, say: Words) -> str:
    """One departure from the registration, as a sentence."""
    kind, facts = departure
    if kind == "threshold" and facts["chosen"] is None:
        text = say("The registered rule, {rule}, chose no threshold before the model's test run.")
    elif kind == "threshold" and facts["used"] is None:
        text = say("The submission sets no threshold, but {rule} chose {chosen}.")
    elif kind == "amended" and not facts["reason"]:
        text = DEPARTURES["amended_quietly"]
    else:
        text = DEPARTURES[kind]
    if kind == "guideline":
        facts = {name: vocabulary.guideline_title(str(facts[name]), say) for name in facts}
    return say(text, **facts)


def operating_point(froc: pl.DataFrame, say: Words) -> str:
    """What the dot on the FROC chart is, and why it is absent or off its curve, if it is."""
    line = froc.filter(~pl.col("operating"))
    point = froc.filter("operating")
    if point.is_empty():
        return ""
    rate = point["x"][0]
    sensitivity = point["y"][0]
    sentences = [
        say(
            "At the operating point, sensitivity is {value} with {rate} false positives per case.",
            value=rounded(sensitivity),
            rate=rounded(rate),
        )
    ]
    if not FP_LEVELS[0] <= rate <= FP_LEVELS[-1]:
        sentences.append(say("That is beyond the FROC chart, which runs from 1/16 to 16."))
    else:
        sentences.append(say("The red dot marks it."))
        if abs(np.interp(rate, line["x"], line["y"]) - sensitivity) > OFF_THE_CURVE:
            sentences.append(
                say(
                    "The dot is off the curve. The curve is read at fixed rates, from all the "
                    "predictions in order of confidence. For the dot, those at or above the "
                    "threshold are matched by themselves."
                )
            )
    return say.sentences(sentences)
