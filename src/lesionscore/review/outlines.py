"""Where a lesion lies and how large it is, as a reviewer gives that."""

import math
from collections.abc import Iterable

import msgspec

Point = tuple[float, float, float]
SAME_PLACE = 5.0  # marks this close, in the track's unit, mean one lesion however small it is
SAME_SIZE = 0.75  # the least ratio of two lengths that agree
ROUNDING = 0.01


def as_point(values: Iterable[float | None]) -> Point:
    """A place in a picture has z = 0."""
    x, y, z = (round(float(value or 0), 4) for value in [*values, 0, 0][:3])
    return x, y, z


def are_alike(first: float, second: float) -> bool:
    """Whether two measurements of one thing agree."""
    return min(first, second) >= SAME_SIZE * max(first, second)


class Outline(msgspec.Struct, frozen=True):
    """A box, or the ball inside it. In a picture, the third side is 0."""

    centre: Point
    sides: Point = (0.0, 0.0, 0.0)

    @classmethod
    def ball(cls, centre: Iterable[float | None], diameter: float, dimensions: int) -> "Outline":
        return cls(as_point(centre), as_point([diameter] * dimensions))

    @classmethod
    def between(cls, low: Iterable[float | None], high: Iterable[float | None]) -> "Outline":
        ends = list(zip(as_point(low), as_point(high), strict=True))
        return cls(as_point((a + b) / 2 for a, b in ends), as_point(b - a for a, b in ends))

    @property
    def diameter(self) -> float:
        return max(self.sides)

    @property
    def corners(self) -> tuple[Point, Point]:
        axes = list(zip(self.centre, self.sides, strict=True))
        low = as_point(middle - side / 2 for middle, side in axes)
        return low, as_point(middle + side / 2 for middle, side in axes)

    def distance_to(self, other: "Outline") -> float:
        return math.dist(self.centre, other.centre)

    def holds(self, point: Point) -> bool:
        """Whether a point lies in the largest ball that fits into it."""
        return math.dist(self.centre, point) < min(filter(None, self.sides), default=0) / 2

    def meets(self, other: "Outline", slack: float = 0) -> bool:
        """Whether the centre of one lies within the reach of the other."""
        return self.distance_to(other) <= max(self.diameter / 2, other.diameter / 2, slack)

    def agrees_with(self, other: "Outline") -> bool:
        """Whether either of them would do as the label.

        >>> five, six, seven = (Outline.ball([0, 0, 0], size, 3) for size in (5, 6, 7))
        >>> five.agrees_with(six), five.agrees_with(seven)
        (True, False)
        """
        return self.meets(other) and all(map(are_alike, self.sides, other.sides))

    def is_same(self, other: "Outline") -> bool:
        """Apart from the rounding of a file."""
        return math.dist(self.centre + self.sides, other.centre + other.sides) <= ROUNDING
