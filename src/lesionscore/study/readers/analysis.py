"""From the readings to the comparison of the conditions, and of the readers with a model."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product

import msgspec
import numpy as np
from msgspec.structs import replace

from lesionscore.errors import Problem, Problems, WrongUsage, refusal
from lesionscore.fingerprint import scorer_version
from lesionscore.formats.records import stored_form
from lesionscore.geometry.arrays import Floats
from lesionscore.messages import Message
from lesionscore.metrics import many_readers
from lesionscore.metrics.many_readers import Estimate
from lesionscore.metrics.readings import (
    MERITS,
    Design,
    Merit,
    Reading,
    Truth,
    by_case,
    by_lesion,
    curve_at,
)
from lesionscore.spelling import folded
from lesionscore.study.readers.results import (
    Analysis,
    Condition,
    Difference,
    ReaderStudy,
    Size,
    Sizing,
)

ALPHA = 0.05
CURVE_STEPS = np.linspace(0, 1, 101)
PLANNED_READERS = (3, 5, 6, 8, 10, 15, 20)
LEAST_PATIENTS = 10
MOST_PATIENTS = 100_000
UNAIDED = re.compile("unaided|unassisted|without.*|noai|baseline|before|无.*|未.*|独立.*|.*辅助前")
AREAS = ("wafroc", "case_auc")


@dataclass(frozen=True, kw_only=True)
class Choices:
    """The options of `readers`. Each is explained in docs/readers.md."""

    standalone: str | None = None
    baseline: str | None = None
    margin: float | None = None
    threshold: float | None = None
    model_threshold: float | None = None
    figure: str | None = None
    power: float | None = None
    effect: float | None = None
    sizes: Sequence[tuple[int, int]] = ()


def _named(name: str, known: Iterable[str], what: str) -> str:
    names = list(dict.fromkeys(known))
    for each in names:
        if folded(each) == folded(name):
            return each
    raise WrongUsage(
        Message(
            "There is no {what} {name!r}. Choose from {names}.",
            what=what,
            name=name,
            names=", ".join(filter(None, names)),
        )
    )


def _given(readings: Iterable[Reading]) -> Floats:
    """The distinct ratings, in rising order."""
    ratings = np.unique(np.concatenate([each.of_cases for each in readings]))
    return np.asarray(ratings[np.isfinite(ratings)])


def _are_decisions(ratings: Floats) -> bool:
    return set(ratings.tolist()) <= {0.0, 1.0}


class _Study:
    def __init__(self, design: Design, choices: Choices, file: str) -> None:
        self.truth = design.truth
        self.readings = dict(design.readings)
        self.choices = choices
        self.model_name: str | None = None
        self.model: Reading | None = None
        if choices.standalone:
            self._take_model(choices.standalone, file)
        self.conditions = list(dict.fromkeys(condition for condition, _ in self.readings))
        self.readers = list(dict.fromkeys(reader for _, reader in self.readings))
        self._refuse_gaps(file)
        self.has_marks = next(iter(self.readings.values())).of_lesions is not None
        self.ratings = _given(self.readings.values())
        self.baseline = self._baseline()
        self.threshold = self._threshold()
        self.model_threshold = self._model_threshold()

    def _take_model(self, name: str, file: str) -> None:
        self.model_name = _named(name, (key[1] for key in self.readings), Message("reader"))
        own = [self.readings.pop(key) for key in list(self.readings) if key[1] == self.model_name]
        if not all(np.array_equal(own[0].of_cases, each.of_cases) for each in own):
            cause = Message("{name} has other ratings in each condition", name=self.model_name)
            raise refusal(file, cause, Message("keep the model's rows of one condition"))
        self.model = own[0]

    def _refuse_gaps(self, file: str) -> None:
        problems = Problems()
        fix = Message(
            "add those readings, or leave that reader out; name a model with --standalone"
        )
        for condition, reader in product(self.conditions, self.readers):
            if (condition, reader) not in self.readings:
                cause = Message(
                    "the reader {reader} has read nothing in the condition {condition!r}",
                    reader=reader,
                    condition=condition,
                )
                problems.append(Problem("schema", file, cause, fix))
        if len(self.readers) < 2:
            cause = Message("it has {count} readers", count=len(self.readers))
            problems.append(Problem("schema", file, cause, Message("give two or more")))
        kinds = self.truth.is_positive, ~self.truth.is_positive
        if min(len(np.unique(self.truth.patient[kind])) for kind in kinds) < 2:
            cause = Message("under two of its patients are positive, or under two are negative")
            problems.append(Problem("schema", file, cause, Message("give cases of both kinds")))
        problems.raise_any()

    def _baseline(self) -> str | None:
        if self.choices.baseline:
            return _named(self.choices.baseline, self.conditions, Message("condition"))
        unaided = [each for each in self.conditions if UNAIDED.fullmatch(folded(each))]
        if len(unaided) != 1 and len(self.conditions) > 1 and self.choices.margin is not None:
            raise WrongUsage(
                Message("A margin needs the condition to compare with. Name it with --baseline.")
            )
        return unaided[0] if len(unaided) == 1 else None

    def _threshold(self) -> float | None:
        threshold = self.choices.threshold
        if threshold is None:
            return 1.0 if _are_decisions(self.ratings) else None
        if not (self.ratings >= threshold).any():
            raise WrongUsage(
                Message("No rating reaches the threshold {threshold:g}.", threshold=threshold)
            )
        return threshold

    def _model_threshold(self) -> float | None:
        """The readers' threshold serves a model only if it rates on their scale."""
        if self.model is None or self.threshold is None:
            return None
        if self.choices.model_threshold is not None:
            return self.choices.model_threshold
        own = _given([self.model])
        if _are_decisions(own) or np.isin(own, self.ratings).all():
            return 1.0 if _are_decisions(own) else self.threshold
        raise WrongUsage(
            Message(
                "The model's scores run from {low:g} to {high:g}, on a scale of their own. Give "
                "its threshold with --model-threshold.",
                low=own[0],
                high=own[-1],
            )
        )

    def figures(self) -> list[str]:
        """Decisions have no curve, and so no area."""
        names = [] if _are_decisions(self.ratings) else list(AREAS)
        if self.threshold is not None:
            names += ["sensitivity", "case_sensitivity", "case_specificity"]
        if not self.has_marks:
            names = [name for name in names if name.startswith("case_")]
        if self.choices.figure:
            first = _named(self.choices.figure, names, Message("figure of merit"))
            names.sort(key=lambda name: name != first)
        return names

    def analysis(self, figure: str) -> Analysis:
        merit = partial(MERITS[figure], self.truth)
        merits = [
            [
                merit(self.readings[condition, reader], self.threshold or 0)
                for reader in self.readers
            ]
            for condition in self.conditions
        ]
        values = np.array([[each.value for each in row] for row in merits])
        left_out = np.array([[each.left_out for each in row] for row in merits])
        found = Analysis(figure=figure, conditions={})
        for at, name in enumerate(self.conditions):
            components = many_readers.components_of(values[at, None], left_out[at, None])
            mean = _as_a_share(many_readers.readers_mean(values[at], components))
            of_readers = dict(zip(self.readers, values[at].tolist(), strict=True))
            found.conditions[name] = Condition(of_readers, mean, components)
        if len(self.conditions) > 1:
            self._compare_conditions(found, values, left_out)
        if self.model is not None:
            of_model = merit(self.model, self.model_threshold or 0)
            self._compare_with_model(found, values, left_out, of_model)
        return found

    def _compare_conditions(self, found: Analysis, values: Floats, left_out: Floats) -> None:
        found.components = many_readers.components_of(values, left_out)
        found.overall = many_readers.overall_test(found.components, *values.shape)
        pairs = list(combinations(self.conditions, 2))
        if self.baseline is not None:
            pairs = [(each, self.baseline) for each in self.conditions if each != self.baseline]
        for first, second in pairs:
            gain = found.conditions[first].mean.value - found.conditions[second].mean.value
            estimate = many_readers.difference_of(gain, found.overall, len(self.readers))
            found.differences.append(self._judged(first, second, estimate, estimate.ci_low))

    def _compare_with_model(
        self, found: Analysis, values: Floats, left_out: Floats, model: Merit
    ) -> None:
        variance = float(many_readers.covariances(model.left_out)[0, 0])
        alone = many_readers.estimate_of(model.value, variance, many_readers.MOST_FREEDOM)
        found.model = replace(_as_a_share(alone), df=None)
        for at, name in enumerate(self.conditions):
            gaps = values[at, None] - model.value
            components = many_readers.components_of(gaps, left_out[at, None] - model.left_out)
            estimate = many_readers.readers_mean(gaps, components)
            worst = None if estimate.ci_high is None else -estimate.ci_high
            difference = self._judged(name, self.model_name or "", estimate, worst)
            found.against_model.append(replace(difference, components=components))

    def _judged(
        self, first: str, second: str, estimate: Estimate, worst: float | None
    ) -> Difference:
        """`worst` is the least that the side on trial may gain."""
        judged = Difference(
            first=first, second=second, estimate=estimate, verdict="not distinguishable"
        )
        if estimate.p is not None and estimate.p < ALPHA:
            judged.verdict = "higher" if estimate.value > 0 else "lower"
        if self.choices.margin is not None:
            judged.is_non_inferior = worst is not None and worst > -self.choices.margin
        return judged

    def curve(self, readings: Iterable[Reading], figure: str) -> list[float]:
        ranked = by_lesion if figure == "wafroc" else by_case
        curves = [curve_at(ranked(self.truth, each), CURVE_STEPS) for each in readings]
        return list(np.mean(curves, axis=0).round(6).tolist())


def _as_a_share(estimate: Estimate) -> Estimate:
    """Its interval stays within 0 and 1, and there is nothing to test."""
    if estimate.ci_low is None or estimate.ci_high is None:
        return estimate
    return replace(
        estimate, ci_low=max(estimate.ci_low, 0), ci_high=min(estimate.ci_high, 1), p=None
    )


def _sizing(main: Analysis, truth: Truth, choices: Choices, readers: int) -> Sizing:
    if not (main.differences or main.against_model):
        raise WrongUsage(Message("A study's size needs a pilot with two conditions, or a model."))
    pilot = (main.differences or main.against_model)[0]
    effect = choices.effect
    if effect is None:
        effect = pilot.estimate.value if main.differences else -pilot.estimate.value
    # Non-inferiority is shown by the distance from the margin.
    distance = abs(effect) if choices.margin is None else max(effect + choices.margin, 0)
    components = pilot.components or main.components
    assert components
    power = many_readers.power_from(components, truth.patients, distance)
    sizes = [Size(*size, power(*size)) for size in choices.sizes]
    patients = range(LEAST_PATIENTS, MOST_PATIENTS + 1)
    for count in sorted({readers, *PLANNED_READERS}) if choices.power else ():
        at = bisect_left(patients, choices.power or 0, key=partial(power, count))
        is_possible = at < len(patients)
        sizes.append(
            Size(count, patients[at], power(count, patients[at]))
            if is_possible
            else Size(count, None, None)
        )
    return Sizing(effect=effect, wanted_power=choices.power, sizes=sizes)


def _refuse_slips(choices: Choices) -> None:
    if not all(0 < each < 1 for each in (choices.margin, choices.power) if each is not None):
        raise WrongUsage(Message("Write a margin or a power as a share, such as 0.05 or 0.8."))
    if not all(readers >= 2 and patients >= 1 for readers, patients in choices.sizes):
        raise WrongUsage(Message("A study needs two or more readers, and some cases."))
    if choices.effect is not None and not (choices.power or choices.sizes):
        raise WrongUsage(Message("--effect serves --power or --size. Add one of those."))


def analyse(design: Design, choices: Choices, inputs: Sequence[str]) -> ReaderStudy:
    """`inputs` are the names of the files, with that of the ratings last."""
    _refuse_slips(choices)
    study = _Study(design, choices, inputs[-1])
    truth = design.truth
    figures = study.figures()
    found = ReaderStudy(
        scorer=scorer_version(),
        inputs=list(inputs),
        cases=len(truth.patient),
        patients=truth.patients,
        positive_cases=int(truth.is_positive.sum()),
        lesions=len(truth.lesion_case) if study.has_marks else None,
        readers=study.readers,
        conditions=study.conditions,
        model=study.model_name,
        threshold=study.threshold,
        model_threshold=study.model_threshold,
        margin=choices.margin,
        hit_rule=msgspec.to_builtins(design.hit_rule, enc_hook=stored_form),
        are_annotators=design.are_annotators,
        analyses=list(map(study.analysis, figures)),
    )
    area = "wafroc" if study.has_marks else "case_auc"
    for condition in study.conditions if area in figures else ():
        own = (study.readings[condition, reader] for reader in study.readers)
        found.curves[condition] = study.curve(own, area)
    if study.model is not None and not _are_decisions(_given([study.model])):
        found.model_curve = study.curve([study.model], area)
    if choices.power or choices.sizes:
        found.sizing = _sizing(found.analyses[0], truth, choices, len(study.readers))
    return found
