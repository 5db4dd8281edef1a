"""A result's figures and flags in words. This module is light, so that `--help` is instant."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Protocol

from lesionscore.messages import COLON, Message, joined, stored_text

if TYPE_CHECKING:
    from lesionscore.scoring.results.scores import Scores

FLAGS = {
    "unversioned": Message("The input is unversioned: do not release this score."),
    "incomplete": (
        Message(
            "The result is incomplete: some cases are invalid, so their predictions are discarded "
            "and their lesions count as missed (GEN-7)."
        )
    ),
    "missing_cases": (
        Message(
            "Nothing was delivered for some cases. Any lesions in them count as missed (GEN-6), "
            "and no such case counts as a correct negative (MET-20)."
        )
    ),
    "cases_from_tables": (
        Message(
            "The cases are those that the two tables name. If others have no lesion and no "
            "prediction, list them all with --cases."
        )
    ),
    # Only results of definitions 1 have this one.
    "clipped": Message(
        "Some predictions reach beyond the reference's grid. Those voxels were not scored."
    ),
    "no_confidences": (
        Message(
            "Every prediction has the same confidence, so the curves and the calibration rest on "
            "one point."
        )
    ),
    "unanswered": Message(
        "Some cases have no answer for a finding that the reference labels. Each counts as wrong."
    ),
    "decisions_only": Message(
        "Some findings have decisions and no scores, so their AUC and calibration rest on one "
        "point."
    ),
    "no_shared_label": (
        Message(
            "No label of the reference is in any prediction. Check that both sides number their "
            "labels alike."
        )
    ),
    "clean_cases_left_out": (
        Message(
            "As in the challenge, the means of Dice and of the false negative volume leave out "
            "the cases whose reference is empty."
        )
    ),
    "before_erasure": (
        Message(
            "These figures are from before a case was erased. New ones, beside them, would give "
            "that patient's labels away."
        )
    ),
    "does_not_fit": Message(
        "The predictions seem to be in another convention than the reference, so these figures may "
        "say little of the model. `check --package` names the cause (FIT-3)."
    ),
    "mixed_spacings": Message("Distances were averaged over cases with different spacings."),
    "unlisted_labels": (
        Message(
            "Some labels in the submitted masks belong to no listed lesion or region, and were "
            "not scored."
        )
    ),
    "attributes_at_high_fp_rate": Message(
        "Attributes were scored amid very many false positives (SAFE-3)."
    ),
    "split_review": Message("Lesions were split in bulk, which calls for review (ANE-3)."),
}
FLAGS_WITHOUT_LESIONS = {
    "incomplete": Message(
        "The result is incomplete: some cases are invalid, so all their answers count as wrong "
        "(GEN-7)."
    ),
    "missing_cases": Message(
        "Nothing was delivered for some cases. Each counts as wrong (MET-20)."
    ),
}
UNDELIVERED = Message("No prediction carries {attributes}, so it scores 0 (GEN-11).")


class HasInterval(Protocol):
    """Anything with the two ends of a confidence interval."""

    @property
    def ci_low(self) -> float | None: ...
    @property
    def ci_high(self) -> float | None: ...


def flag_texts(scores: "Scores", without: Collection[str] = ()) -> list[Message]:
    """A sentence for each flag."""
    known = FLAGS | (FLAGS_WITHOUT_LESIONS if scores.has_findings else {})
    texts = [known[flag] for flag in scores.flags if flag in known.keys() - without]
    return texts + [Message(UNDELIVERED, attributes=name) for name in scores.undelivered]


def number(value: float | None, *, signed: bool = False) -> str:
    """Four decimals, or two from 10 up.

    >>> number(0.5), number(12.345, signed=True), number(None)
    ('0.5000', '+12.35', 'n/a')
    """
    if value is None:
        return "n/a"
    sign = "+" if signed else ""
    decimals = 4 if abs(value) < 10 else 2
    return f"{value:{sign}.{decimals}f}"


def p_text(p: float) -> str:
    """A p-value to three decimals.

    >>> p_text(0.0004), p_text(0.05)
    ('<0.001', '0.050')
    """
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def interval_text(figure: HasInterval) -> str:
    """An interval, or nothing where there is none."""
    return (
        ""
        if figure.ci_low is None
        else Message(
            "{ci_low} to {ci_high}", ci_low=number(figure.ci_low), ci_high=number(figure.ci_high)
        )
    )


def headline_cells(scores: "Scores") -> tuple[str, str, str]:
    """The headline metric, its value and its interval. Without one, the result's state."""
    figure = scores.headline_figure
    if scores.headline and figure:
        return scores.headline, number(figure.value), interval_text(figure)
    state = Message(scores.status)
    if scores.codes:
        state += " " + joined(COLON, [Message(scores.rejected or ""), ", ".join(scores.codes)])
    return state, "", ""


def score_rows(results: Mapping[str, "Scores"]) -> list[dict[str, str]]:
    """One row of text for each result, by its path."""
    header = (
        Message("result"),
        Message("labels"),
        Message("metric"),
        Message("value"),
        Message("95% interval"),
    )
    return [
        dict(
            zip(
                header, (unit, scores.provenance.labels or "", *headline_cells(scores)), strict=True
            )
        )
        for unit, scores in results.items()
    ]


# Words that are stored as they are, and looked up when they are shown.
STORED_WORDS = (
    stored_text("scored"),
    stored_text("rejected"),
    stored_text("failed"),
    stored_text("pending"),
    stored_text("validation"),
    stored_text("test"),
    stored_text("train"),
    stored_text("package"),
    stored_text("submission"),
    stored_text("reference"),
    stored_text("prediction"),
    stored_text("points"),
    stored_text("kappa"),
    stored_text("correlation"),
    stored_text("share"),
    stored_text("met"),
    stored_text("not met"),
    stored_text("not tested"),
    stored_text("mixed"),
    stored_text("px"),
    stored_text("first seen"),
    stored_text("unchanged"),
    stored_text("changed"),
    stored_text("unreachable"),
    stored_text("patients"),
    stored_text("cases"),
)
