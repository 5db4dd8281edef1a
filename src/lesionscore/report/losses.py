"""The points lost (TOT-7), as a report's first chart and its sentence."""

from dataclasses import dataclass, field

from lesionscore.errors import WrongUsage
from lesionscore.language import Words
from lesionscore.matching.outcomes import MAIN_TASK, Outcomes
from lesionscore.messages import Message
from lesionscore.report.cases.listing import Listing
from lesionscore.report.metric_titles import title_of
from lesionscore.report.vocabulary import subject_title
from lesionscore.scoring.results.scores import Scores
from lesionscore.study.losses import DETECTION, Loss, Losses, lesions_behind, losses_of
from lesionscore.tracks.base import Track

LEAST_SHOWN = 0.05
CAUSE_TITLES = {
    "not_delivered": Message("Not delivered"),
    "missed": Message("Missed"),
    "wrong": Message("Found but wrong, or false"),
}


@dataclass(frozen=True)
class LossView:
    """`rows` are the places in the list of lesions, by the subject that they have cost."""

    losses: Losses
    rows: dict[str, list[int]] = field(default_factory=dict)

    @property
    def shown(self) -> list[Loss]:
        return [part for part in self.losses.parts if part.lost >= LEAST_SHOWN]

    def shareable(self, shared: Scores) -> "LossView | None":
        """A part would give away a figure that is hidden for its few patients."""
        values = shared.values
        names = [
            self.losses.score,
            *(part.metric for part in self.losses.parts if part.value is not None),
        ]
        return (
            LossView(self.losses) if all(values.get(name) is not None for name in names) else None
        )


def loss_view(
    track: Track, outcomes: Outcomes, scores: Scores, lesions: Listing | None
) -> LossView | None:
    """Only of a score that has several parts."""
    try:
        losses = losses_of(track, outcomes, scores) if track.rules.score else None
    except WrongUsage:
        return None
    if losses is None or len(losses.parts) < 2:
        return None
    view = LossView(losses)
    if lesions:
        listed = lesions.rows.with_row_index("place").filter(task=MAIN_TASK)
        for subject in (
            each for each in losses.by_subject if each in (DETECTION, *track.rules.attributes)
        ):
            behind = lesions_behind(track, outcomes, subject)
            places = listed.join(behind, ["case_id", "lesion_id", "side"], "semi")["place"]
            view.rows.update({subject: places.sort().to_list()} if len(places) else {})
    return view


def loss_title(subject: str, losses: Losses, say: Words) -> str:
    """Of what several metrics may have in common."""
    if subject == DETECTION:
        return say("Detection")
    is_a_metric = any(part.metric == subject for part in losses.parts)
    return title_of(subject, None, say) if is_a_metric else subject_title(subject, say)


def largest_loss(losses: Losses, say: Words) -> str:
    """In one sentence."""
    subject, lost = next(iter(losses.by_subject.items()))
    if losses.lost < LEAST_SHOWN:
        return say("No points are lost.")
    return say(
        "“{subject}” costs the most: {lost:.1f} of the {total:.1f} points that are lost, out of "
        "100.",
        subject=loss_title(subject, losses, say),
        lost=lost,
        total=losses.lost,
    )
