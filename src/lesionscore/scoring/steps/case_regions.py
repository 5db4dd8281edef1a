"""One case's label maps or structures, from their stored values to their scores."""

from lesionscore.formats.shading import WHITE, is_white, white_as_one
from lesionscore.geometry.mask import LabelMap, Mask
from lesionscore.inputs.masks.case_files import CaseSetting
from lesionscore.metrics.regions import RegionScores
from lesionscore.tracks.base import Track


def score_case_regions(
    track: Track, name: str, truth: LabelMap, predicted: LabelMap | None, setting: CaseSetting
) -> tuple[list[RegionScores], bool]:
    """The scores, and whether a black and white case was read as label 1.

    Without a predicted file, nothing is predicted: not even the label 0.
    """
    prediction = predicted or Mask.empty(truth.grid).labelled()
    ignored = None
    if (ignore := setting.ignore_label) is not None:
        ignored = truth.select([ignore])
        truth = truth.renumbered({ignore: 0})
        # A prediction with nothing but that value is a black and white mask.
        if len(prediction.masks) > 1:
            prediction = prediction.renumbered({ignore: 0})
        prediction = prediction.without(ignored)

    had_only_white = {*truth.masks, *prediction.masks} == {WHITE}
    named = track.regions.named_labels() | track.regions.scored_labels(setting.regions)
    truth, prediction = _with_one_foreground(truth, prediction, named)
    is_white_as_one = had_only_white and WHITE not in {*truth.masks, *prediction.masks}
    scores = track.regions.score(
        name, truth, prediction if predicted else None, ignored, setting.regions
    )
    return scores, is_white_as_one


def _with_one_foreground(
    truth: LabelMap, prediction: LabelMap, named: set[int]
) -> tuple[LabelMap, LabelMap]:
    """Binary masks are saved as 0 and 1, or as 0 and 255. The named labels say which is meant."""
    if WHITE in named and 1 in named:
        return truth, prediction  # they are two labels
    if WHITE in named:
        return _one_as_white(truth, prediction), _one_as_white(prediction, truth)
    if 0 in named and 1 not in named:
        return truth, prediction  # 0 is a shape, so white is the background
    return white_as_one(truth, prediction), white_as_one(prediction, truth)


def _one_as_white(labels: LabelMap, other: LabelMap) -> LabelMap:
    is_binary_pair = list(labels.masks) == [1] and is_white(other)
    return labels.renumbered({1: WHITE}) if is_binary_pair else labels
