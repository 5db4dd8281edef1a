"""Hiding the groups that are so small that their figures are case-level data.

A total less the parts that are shown gives the hidden parts. So where those are too small even
together, the next smallest part is hidden with them.
"""

import re

from msgspec import UNSET
from msgspec.structs import replace

from lesionscore.messages import stored_text
from lesionscore.metrics.definition import CASE, NONEMPTY
from lesionscore.metrics.figure import Figure, Figures
from lesionscore.scoring.groups.strata import PREDICTED_SIZE, SIZE
from lesionscore.scoring.results.scores import LeftOut, Scores, Stratum

LEAST_SHARED = 5
TOO_FEW = stored_text("hidden to protect a small group")
# These come from one table of four counts, so each follows from the others.
BY_CASE = ("case_sensitivity", "case_specificity", "case_ppv", "case_npv")
OF_EARLIER_CASES = (*BY_CASE, "case_auc", "case_brier", "case_ece")


def without_small_groups(scores: Scores) -> Scores:
    """Without the small subgroups and reliability bins. `left_out` counts the hidden subgroups."""
    strata = {}
    left_out = dict(scores.left_out)
    for column, groups in scores.strata.items():
        before = left_out.get(column, LeftOut())
        shown = groups if before.hidden_groups else _shown_groups(scores, column, before.patients)
        if shown:
            strata[column] = shown
        if len(shown) < len(groups):
            left_out[column] = replace(before, hidden_groups=len(groups) - len(shown))
    metrics = {name: _without_small_bins(figure) for name, figure in scores.metrics.items()}
    return replace(scores, metrics=metrics, strata=strata, left_out=left_out)


def _shown_groups(scores: Scores, column: str, without_group: int) -> dict[str, Stratum]:
    groups = scores.strata[column]
    shown = {value: group for value, group in groups.items() if group.patients >= LEAST_SHARED}
    # One patient may be in several groups, so the hidden groups' patients cannot be added up.
    hidden = max([without_group, *(groups[value].patients for value in groups.keys() - shown)])
    if hidden and scores.patients and column not in (SIZE, PREDICTED_SIZE):
        hidden = max(hidden, scores.patients - sum(group.patients for group in shown.values()))
    if shown and 0 < hidden < LEAST_SHARED:
        del shown[min(shown, key=lambda value: shown[value].patients)]
    return shown


def _without_small_bins(figure: Figure) -> Figure:
    """A row of a confusion matrix is a group too."""
    shown = [part for part in figure.reliability if part.n >= LEAST_SHARED]
    hidden = sum(part.n for part in figure.reliability if part.n < LEAST_SHARED)
    if shown and 0 < hidden < LEAST_SHARED:
        shown.remove(min(shown, key=lambda part: part.n))
    rows = figure.confusion.counts if figure.confusion else []
    is_small = any(0 < sum(row) < LEAST_SHARED for row in rows)
    return replace(figure, reliability=shown, confusion=None if is_small else figure.confusion)


def by_subject(figures: Figures) -> dict[str, Figures]:
    """The figures of each finding, and those by case. Within each, they share their counts."""
    subjects: dict[str, Figures] = {}
    for name, figure in figures.items():
        # Results of earlier releases name no subject.
        if subject := figure.subject or (CASE if name in OF_EARLIER_CASES else None):
            subjects.setdefault(subject, {})[name] = figure
    return subjects


def _patients(figure: Figure) -> int:
    """Before format 3, a figure had only its n."""
    return (figure.n or 0) if figure.patients is None else figure.patients


def large_enough_figures(figures: Figures, least_patients: int) -> Figures:
    """Those that have a value, rest on enough patients, and give away no figure that does not."""
    defined = {name: figure for name, figure in figures.items() if figure.value is not None}
    shown = {name: each for name, each in defined.items() if _patients(each) >= least_patients}
    for name, mean in defined.items():
        # A label with no empty mask has no figure of its own without them: the plain one is it.
        named = (part if part in figures else part.removesuffix(NONEMPTY) for part in mean.mean_of)
        parts = [part for part in named if part in defined]
        hidden = [_patients(defined[part]) for part in parts if part not in shown]
        others = [part for part in parts if part in shown]
        if name in shown and hidden and max(hidden) < least_patients:
            covering = min(others, key=lambda part: _patients(defined[part]), default=name)
            # With and without its empty masks, a figure follows from the other and their n.
            for ending in ("", NONEMPTY):
                shown.pop(covering.removesuffix(NONEMPTY) + ending, None)
    return shown


def _hidden(figure: Figure) -> Figure:
    blank = dict.fromkeys(("value", "ci_low", "ci_high", "confusion"))
    return replace(figure, **blank, threshold=UNSET, reason=TOO_FEW)


def _cover_small_rests(totals: Figures, groups: list[Figures]) -> None:
    """Hide a figure in one more group, where its total less the shown ones is a few patients'."""
    for name, total in totals.items():
        shown = [group for group in groups if name in group and group[name].value is not None]
        rest = _patients(total) - sum(_patients(group[name]) for group in shown)
        if shown and total.value is not None and 0 < rest < LEAST_SHARED:
            smallest = min(shown, key=lambda group: _patients(group[name]))
            smallest[name] = _hidden(smallest[name])


def _hide_means_of_hidden(totals: Figures, group: Figures) -> None:
    """The label that covers a rare one in this group may follow from the other groups."""
    hidden = {name.removesuffix(NONEMPTY) for name, each in group.items() if each.reason == TOO_FEW}
    for name in totals.keys() & group.keys():
        if hidden & {part.removesuffix(NONEMPTY) for part in totals[name].mean_of}:
            group[name] = _hidden(group[name])


def _hide_case_table_whole(figures: Figures) -> None:
    """With classes, each figure of the finding is a mean over them, or one class's."""
    for subject, own in by_subject(figures).items():
        if f"{subject}_macro_auc" not in own:
            own = {n: each for n, each in own.items() if n in BY_CASE or each.clause == "DIAG-3"}
        if any(figure.reason == TOO_FEW for figure in own.values()):
            figures |= {name: _hidden(figure) for name, figure in own.items()}


def for_outsiders(scores: Scores) -> Scores:
    """Also without rare labels and classes. A figure of one patient is that patient's own."""
    scores = without_small_groups(scores)

    def without_rare_labels(figures: Figures) -> Figures:
        with_parts = {
            name: replace(figure, mean_of=scores.metrics.get(name, figure).mean_of)
            for name, figure in figures.items()
        }
        shown = large_enough_figures(with_parts, LEAST_SHARED)
        shared = {
            name: figure if name in shown or figure.value is None else _hidden(figure)
            for name, figure in figures.items()
        }
        _hide_case_table_whole(shared)
        return shared

    headline = {
        name: replace(each, confusion=None) if each.subject else each
        for name, each in scores.metrics.items()
        if name == scores.headline
    }
    strata = {
        column: {
            value: replace(group, metrics=without_rare_labels(group.metrics))
            for value, group in groups.items()
        }
        for column, groups in scores.strata.items()
    }
    metrics = without_rare_labels(scores.metrics)
    metrics |= {name: each for name, each in headline.items() if metrics[name].value is None}
    for column, groups in strata.items():
        if column not in (SIZE, PREDICTED_SIZE):
            _cover_small_rests(metrics, [group.metrics for group in groups.values()])
        for group in groups.values():
            _hide_means_of_hidden(metrics, group.metrics)
            _hide_case_table_whole(group.metrics)
    hidden = {name.removesuffix("dice") for name, each in metrics.items() if each.reason == TOO_FEW}
    if any(prefix.startswith("label_") for prefix in hidden):
        # The totals, less the counts of the labels that are shown, would give the hidden ones.
        hidden.add("")
    counts = {
        name: count
        for name, count in scores.counts.items()
        if "empty_" not in name or name.rpartition("empty_")[0] not in hidden
    }
    of_hidden_labels = tuple(prefix for prefix in hidden if re.fullmatch(r"label_[^_]+_", prefix))
    # A label's other metrics, such as its IoU, are close to its hidden Dice.
    subgroups = [group.metrics for groups in strata.values() for group in groups.values()]
    for figures in (metrics, *subgroups):
        for name in figures:
            if name.startswith(of_hidden_labels) and not (figures is metrics and name in headline):
                figures[name] = _hidden(figures[name])
    return replace(scores, metrics=metrics, counts=counts, strata=strata)
