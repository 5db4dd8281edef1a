"""One case's label maps or structures, from their stored values to their scores."""

from lesionscore.formats.shading import WHITE, is_white, white_as_one
from lesionscore.geometry.mask import LabelMap
from lesionscore.inputs.masks.case_files import CaseSetting
from lesionscore.metrics.regions import RegionScores
from lesionscore.tracks.base import Track


def score_case_regions(
    track: Track, name: str, truth: LabelMap, predicted: LabelMap | None, setting: CaseSetting
) -> tuple[list[RegionScores], bool]:
    """The scores, and whether the reference's white was read as label 1.

    Without a predicted file, nothing is predicted: not even the label 0.
    """
    ignored, ignore = None, setting.ignore_label
    other = predicted or truth.select().on_slices([]).labelled()
    if ignore is not None:
        ignored = truth.select([ignore])
        truth = truth.renumbered({ignore: 0})
        # A prediction with nothing but that value is a black and white mask.
        other = other.renumbered({ignore: 0} if len(other.masks) > 1 else {}).without(ignored)

    named, sides = (
        track.regions.named_labels() | track.regions.scored_labels(setting.regions),
        (truth, other),
    )
    if WHITE in named and 1 not in named:
        truth, other = _one_as_white(truth, other), _one_as_white(other, truth)
    elif WHITE not in named and (0 not in named or 1 in named):
        truth, other = white_as_one(truth, other), white_as_one(other, truth)
    was_white = any(map(is_white, sides)) and all(set(s.masks) <= {WHITE} for s in sides)
    scores = track.regions.score(
        name, truth, other if predicted else None, ignored, setting.regions
    )
    return scores, was_white and WHITE not in {*truth.masks, *other.masks}


def _one_as_white(labels: LabelMap, other: LabelMap) -> LabelMap:
    is_binary_pair = list(labels.masks) == [1] and is_white(other)
    return labels.renumbered({1: WHITE}) if is_binary_pair else labels
