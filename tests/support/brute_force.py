"""A slow scorer of TASK's rules, written from their text. It shares no code with the product."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import product

import numpy as np
import shapely
from scipy import ndimage

SLACK = 1e-9


@dataclass(eq=False)
class Shape:
    centre: np.ndarray
    size: float  # a volume, or an area
    radius: float
    shared_with: object  # a function from another shape to the size of their intersection
    holds: object  # a function from a point to whether it is inside
    parts: object = None
    confidence: float = 1.0
    kind: object = None


def radius_of(size, dimensions):
    return math.sqrt(size / math.pi) if dimensions == 2 else (3 * size / 4 / math.pi) ** (1 / 3)


def point(centre, diameter=None):
    radius, centre = (diameter or 0) / 2, np.array(centre)
    size = math.pi * radius**2 if len(centre) == 2 else 4 / 3 * math.pi * radius**3
    return Shape(
        centre,
        size if diameter else math.inf,
        radius,
        lambda _: 0.0,
        lambda place: math.dist(place, centre) <= radius,
    )


def box(low, high):
    low, high = np.array(low), np.array(high)
    size = np.prod(high - low)

    def shared_with(other):
        sides = np.minimum(high, other.parts[1]) - np.maximum(low, other.parts[0])
        return np.prod(sides.clip(0))

    def holds(place):
        return (low <= place).all() and (place <= high).all()

    return Shape((low + high) / 2, size, radius_of(size, len(low)), shared_with, holds, (low, high))


def polygon(corners):
    drawn = shapely.Polygon(corners)
    return Shape(
        np.array(drawn.centroid.coords[0]),
        drawn.area,
        radius_of(drawn.area, 2),
        lambda other: drawn.intersection(other.parts).area,
        lambda place: drawn.covers(shapely.Point(place)),
        drawn,
    )


def mask(voxels, spacing):
    """`spacing` is in the array's own axis order."""
    one_voxel = np.prod(spacing)
    size = voxels.sum() * one_voxel

    def holds(place):
        # A centre on the face between two voxels lies in both.
        touched = [
            {math.floor(at + 0.5 - 1e-6), math.floor(at + 0.5 + 1e-6)} for at in place / spacing
        ]
        return any(voxels[index] for index in product(*touched))

    return Shape(
        np.argwhere(voxels).mean(axis=0) * spacing,
        size,
        radius_of(size, voxels.ndim),
        lambda other: (voxels & other.parts).sum() * one_voxel,
        holds,
        voxels,
    )


def masks_in(label_map, spacing, lesions, connectivity, classes):
    labels = np.unique(label_map[label_map > 0])
    regions = {label: label_map == label for label in labels}
    if lesions == "component" and not classes:
        regions = {None: label_map > 0}
    rank = min({6: 1, 18: 2, 26: 3}[connectivity], label_map.ndim)
    neighbours = ndimage.generate_binary_structure(label_map.ndim, rank)
    shapes = []
    for label, region in regions.items():
        parts, count = ndimage.label(region, neighbours) if lesions == "component" else (region, 1)
        for number in range(1, count + 1):
            shapes.append(mask(parts == number, np.array(spacing)))
            shapes[-1].kind = label
    return shapes


def iou(lesion, mark):
    shared = lesion.shared_with(mark)
    return shared / (lesion.size + mark.size - shared) if shared else 0.0


def distance(lesion, mark):
    return math.dist(lesion.centre, mark.centre)


def is_hit(lesion, mark, hit):
    measure, _, limit = hit.partition("=")
    overlap = iou(lesion, mark)
    match measure:
        case "iou":
            return overlap >= float(limit) - SLACK
        case "dice":
            return 2 * overlap / (1 + overlap) >= float(limit) - SLACK
        case "overlap":
            return overlap > 0
        case "distance":
            return distance(lesion, mark) <= float(limit) + SLACK
        case "radius":
            return distance(lesion, mark) <= float(limit) * lesion.radius + SLACK
    return lesion.holds(mark.centre)


def every_matching(lesions, marks, hits):
    if not lesions:
        yield []
        return
    first, *rest = lesions
    yield from every_matching(rest, marks, hits)
    for mark in marks:
        if hits(first, mark):
            others = [other for other in marks if other is not mark]
            yield from ([(first, mark), *more] for more in every_matching(rest, others, hits))


def pairs_of(lesions, marks, hits, pairing):
    def merit(*pairs):
        overlap = round(sum(iou(*pair) for pair in pairs), 9)
        return len(pairs), overlap, -sum(distance(*pair) for pair in pairs)

    if pairing == "hungarian":
        return max(every_matching(lesions, marks, hits), key=lambda pairs: merit(*pairs))
    pairs = []
    for mark in sorted(marks, key=lambda mark: -mark.confidence):
        taken = [lesion for lesion, _ in pairs]
        free = [(lesion, mark) for lesion in lesions if lesion not in taken and hits(lesion, mark)]
        pairs += free if pairing == "any" else sorted(free, key=merit)[-1:]
    return pairs


def score_case(reference, marks, *, hit, pairing, extra_hits, min_size, classes, **_):
    """The counts, the IoU of each pair, and (confidence, is true) of each curve point."""

    def hits(lesion, mark):
        same_class = not classes or lesion.kind == mark.kind
        return same_class and any(is_hit(lesion, mark, rule) for rule in hit)

    lesions = [lesion for lesion in reference if lesion.size >= min_size - SLACK]
    small = [lesion for lesion in reference if lesion not in lesions]
    pairs = pairs_of(lesions, marks, hits, pairing)
    counts = Counter(tp=len(pairs), fn=len(lesions) - len(pairs))
    curve = [(mark.confidence, True) for _, mark in pairs]
    excusing = reference if pairing == "any" or extra_hits == "ignore" else small
    for mark in marks:
        if any(mark is paired for _, paired in pairs):
            continue
        if any(hits(lesion, mark) for lesion in excusing) or mark.size < min_size - SLACK:
            continue
        counts["fp"] += 1
        curve.append((mark.confidence, False))
    return counts, [iou(*pair) for pair in pairs], curve


def average_precision(curve, lesions):
    """The step sum of precision over recall. Equal confidences are one point."""
    total, found_before = 0.0, 0
    for level in sorted({confidence for confidence, _ in curve}, reverse=True):
        kept = [is_true for confidence, is_true in curve if confidence >= level]
        total += (sum(kept) - found_before) / lesions * sum(kept) / len(kept)
        found_before = sum(kept)
    return total
