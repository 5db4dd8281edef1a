"""Telling a picture's labels from what only looks like labels: shades, and a white background."""

import numpy as np

from lesionscore.errors import Unusable
from lesionscore.geometry.mask import LabelMap, Mask
from lesionscore.geometry.surface_loops import boundary
from lesionscore.messages import Message

WHITE = 255
WHITE_16_BIT = 2**16 - 1
MAX_LEVELS_BESIDE_WHITE = 16  # with more levels than this, a picture may be shades of grey
MIN_LABEL_RUN = 2  # the median run of real labels has at least this many pixels
LEAST_SIDE = 16
MOST_OF_BORDER = 0.95


def is_shaded(labels: LabelMap) -> bool:
    """Whether the values are shades of grey rather than labels.

    Shades have many 8-bit levels, which reach white or change from pixel to pixel. Or they are a
    few thin levels along the edge of a bright shape, which is what resizing leaves.
    """
    highest = labels.values.max(initial=0)
    if len(labels.masks) < 2 or WHITE < highest != WHITE_16_BIT:
        return False
    if len(labels.masks) > MAX_LEVELS_BESIDE_WHITE:
        lengths = labels.runs[:, 3] - labels.runs[:, 2]
        if highest >= WHITE or np.median(lengths) < MIN_LABEL_RUN:
            return True
    return highest > WHITE // 2 and _has_blended_edges(labels)


def _has_blended_edges(labels: LabelMap) -> bool:
    *dimmer, brightest = labels.masks.values()
    thin = [mask for mask in dimmer if _is_all_edge(mask)]
    if 2 * len(thin) <= len(dimmer):
        return False
    shapes = labels.select().components().masks.values()
    lit = [shape for shape in shapes if shape.shared(brightest)]
    attached = sum(shape.shared(mask) for shape in lit for mask in thin)
    return 2 * attached > sum(mask.voxels for mask in thin)


def _is_all_edge(mask: Mask) -> bool:
    edge = Mask(mask.grid, boundary(mask.runs, 2))
    return edge.voxels >= 0.9 * mask.voxels


def background_label(labels: LabelMap) -> int | None:
    """The label that fills a picture's border and most of its area, around a shape of 0.

    >>> from lesionscore.geometry.grid import Grid
    >>> hole = Mask.from_runs(Grid.of_picture((20, 20, 1)), np.array([[0, 9, 5, 15]]))
    >>> background_label(hole.complement().labelled(255)), background_label(hole.labelled())
    (255, None)
    """
    width, height, depth = labels.grid.size
    area = width * height * depth
    if labels.grid.placed or min(width, height) < LEAST_SIDE or labels.select().voxels == area:
        return None
    for label, mask in labels.masks.items():
        if 2 * mask.voxels > area:
            _, y, first, end = mask.runs.T
            on_border = mask.lengths[(y == 0) | (y == height - 1)].sum()
            on_border += np.count_nonzero(first == 0) + np.count_nonzero(end == width)
            return label if on_border >= MOST_OF_BORDER * 2 * (width + height) * depth else None
    return None


def refuse_lit_background(labels: LabelMap) -> None:
    """Scoring the background as if it were the shape would give nearly 1 to any prediction."""
    if label := background_label(labels):
        cause = Message(
            "the value {label} fills its border, so that is the background, and 0 is a shape",
            label=label,
        )
        raise Unusable(
            cause, Message("say what each is, as in --map 0=1 --map {label}=drop", label=label)
        )


def is_white(labels: LabelMap) -> bool:
    """Whether the only label is white, in 8 or 16 bits."""
    return list(labels.masks) in ([WHITE], [WHITE_16_BIT])


def white_as_one(labels: LabelMap, other: LabelMap | None = None) -> LabelMap:
    """Read a black and white mask as 0 and 1.

    The mask stays as it is if `other`, the map it is compared with, has white among several labels.
    """
    if not is_white(labels) or (other and labels.masks.keys() < other.masks.keys()):
        return labels
    return labels.select().labelled()


def looks_like_ignore(labels: LabelMap) -> bool:
    """Whether 255 stands far from all other labels, as the mark of unannotated voxels does."""
    others = labels.masks.keys() - {WHITE}
    return WHITE in labels.masks and 0 < max(others, default=0) < MAX_LEVELS_BESIDE_WHITE
