"""Where the voxels of a 2-D image, a volume or a video lie."""

import math
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from lesionscore.errors import Unusable
from lesionscore.geometry.arrays import Floats
from lesionscore.messages import Message

MAX_VOXELS = 2**32
MAX_ROWS = 2**24
MAX_SIDE = 2**16
MAX_SHEAR = 0.01
MAX_HEADER_NUMBER = 1e9
MIN_SPACING = 1e-9
SAME_PLACE_VOXELS = 0.05  # positions this close differ only by rounding in a header
DIRECTION_ROUNDING = 1e-3  # the further drift allowed for each voxel along the longest side
MAX_DRIFT_VOXELS = 0.49  # from half a voxel on, another voxel would be the nearest
SIZE_ROUNDING_VOXELS = 1e-6
IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Grid:
    """The size of an image, and where its voxels lie in the world.

    Size and spacing are in (x, y, z) order, x fastest in memory; z is the slice or frame. Origin
    and direction are as ITK reports them (GEN-1). A picture (PNG, TIFF, JPEG) has no such header:
    it is not `placed`, and its unit is the pixel until someone gives it a spacing.

    >>> grid = Grid((4, 3, 1), spacing=(2.0, 2.0, 5.0))
    >>> grid.flat_axis, grid.spatial_axes, grid.diagonal, grid.voxel_volume
    (2, [0, 1], 10.0, 20.0)
    """

    size: tuple[int, ...]
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    direction: tuple[float, ...] = IDENTITY
    placed: bool = True
    unit: str = "mm"
    # The spacing, origin and direction of a NIfTI header's second transform, where it differs.
    other_transform: tuple[float, ...] = field(default=(), compare=False)

    @classmethod
    def of_picture(cls, size: tuple[int, ...]) -> "Grid":
        """A picture's grid. Pixel i spans i to i + 1, as for boxes and polygons drawn on it."""
        return cls(size, origin=(0.5, 0.5, 0.0), placed=False, unit="px")

    def with_spacing(self, spacing: tuple[float, ...] | None) -> "Grid":
        """Give a picture its spacing in mm. A grid from a header keeps the header's spacing."""
        if self.placed or spacing is None:
            return self
        x, y, z = (*spacing, 1.0)[:3]
        return replace(self, spacing=(x, y, z), origin=(x / 2, y / 2, 0.0), unit="mm")

    def checked(self) -> "Grid":
        """This grid, if it can be scored. Raises `Unusable` if it is too large or malformed."""
        if min(self.size) < 1:
            raise Unusable(
                Message("the header gives the size {size}", size=self.size),
                Message("export the mask again"),
            )
        rows = self.size[1] * self.size[2]
        if math.prod(self.size) > MAX_VOXELS or rows > MAX_ROWS or max(self.size) > MAX_SIDE:
            raise Unusable(
                Message(
                    "the header claims {size_text} voxels, which is past the limit",
                    size_text=self.size_text,
                ),
                Message(
                    "keep a mask within {max_voxels:,} voxels, {max_rows:,} rows and {max_side:,} "
                    "on a side",
                    max_voxels=MAX_VOXELS,
                    max_rows=MAX_ROWS,
                    max_side=MAX_SIDE,
                ),
            )
        numbers = (*self.spacing, *self.origin, *self.direction)
        in_range = all(abs(number) < MAX_HEADER_NUMBER for number in numbers)  # false for NaN
        is_flat = in_range and abs(np.linalg.det(self.axes)) < MIN_SPACING
        if not in_range or is_flat or min(self.spacing) < MIN_SPACING:
            raise Unusable(
                Message("the header's spacing, origin or direction is not a usable number"),
                Message("export the mask with its image's header"),
            )
        return self

    def refuse_shear(self) -> None:
        """Raise `Unusable` unless the axes are perpendicular."""
        if self.shear > MAX_SHEAR:
            raise Unusable(
                Message(
                    "the axes have a shear of {shear:.3g}, so distances would be wrong",
                    shear=self.shear,
                ),
                Message("resample the mask onto a grid with perpendicular axes"),
            )

    def readings(self) -> list["Grid"]:
        """This grid, and then the one of its header's other transform, if it has one."""
        other = self.other_transform
        return [self, Grid(self.size, other[:3], other[3:6], other[6:])] if other else [self]

    @property
    def size_text(self) -> str:
        """The size for messages, such as `512x512x80`."""
        return "x".join(map(str, self.size))

    @property
    def spacing_text(self) -> str:
        """The spacing along the spatial axes for messages, such as `0.7x0.7x5`."""
        return "x".join(f"{self.spacing[axis]:.4g}" for axis in self.spatial_axes)

    @property
    def axes(self) -> Floats:
        """The 3×3 direction matrix. Column i is the world direction of index axis i."""
        return np.array(self.direction).reshape(3, 3)

    @property
    def shear(self) -> float:
        """The largest entry of |AᵀA - I|, where A is `axes`. It is 0 for orthonormal axes."""
        return float(np.abs(self.axes.T @ self.axes - np.eye(3)).max())

    @property
    def flat_axis(self) -> int:
        """The last axis of size 1, which makes the image 2-D (MET-2), or -1 if there is none."""
        return max((axis for axis in range(3) if self.size[axis] == 1), default=-1)

    @property
    def spatial_axes(self) -> list[int]:
        """The axes that distances are measured along: all but the flat one."""
        return [axis for axis in range(3) if axis != self.flat_axis]

    @property
    def diagonal(self) -> float:
        """The length of the image's diagonal, over the spatial axes (MET-4)."""
        return math.hypot(*(self.size[axis] * self.spacing[axis] for axis in self.spatial_axes))

    @property
    def voxel_volume(self) -> float:
        """The product of all three spacings, also in an image of one slice."""
        return math.prod(self.spacing)

    def to_world(self, indices: Floats) -> Floats:
        """World points of (x, y, z) indices: origin + axes · (index × spacing).

        >>> grid = Grid((4, 4, 4), spacing=(0.5, 0.5, 2.0), origin=(10.0, 0.0, 0.0))
        >>> grid.to_world(np.array([2.0, 0.0, 3.0])).tolist()
        [11.0, 0.0, 6.0]
        """
        return np.asarray((indices * self.spacing) @ self.axes.T + self.origin)

    def to_index(self, points: Floats) -> Floats:
        """The inverse of `to_world`. Indices are not rounded; whole ones are voxel centres.

        >>> Grid((4, 4, 4), spacing=(0.5, 0.5, 2.0)).to_index(np.array([1.0, 0.0, 3.0])).tolist()
        [2.0, 0.0, 1.5]
        """
        return np.asarray((points - self.origin) @ np.linalg.inv(self.axes).T / self.spacing)

    def corners(self) -> Floats:
        """The indices of the eight outer corners."""
        return np.array(list(product(*((-0.5, side - 0.5) for side in self.size))))

    def same_as(self, other: "Grid") -> bool:
        """Whether two grids are equal, apart from the rounding of numbers in their headers.

        >>> Grid((4, 4, 4)).same_as(Grid((4, 4, 4), origin=(0.001, 0.0, 0.0)))
        True
        """
        if self == other:
            return True
        drift = np.abs(other.to_index(self.to_world(self.corners())) - self.corners())
        # A quaternion stores a direction coarsely, so the far corners drift more than the first.
        allowed = min(SAME_PLACE_VOXELS + DIRECTION_ROUNDING * max(self.size), MAX_DRIFT_VOXELS)
        return self.size == other.size and bool(
            drift[0].max() <= SAME_PLACE_VOXELS and drift.max() <= allowed
        )

    def respaced(self, spacing: tuple[float, ...]) -> "Grid":
        """The same field of view at a spacing given along the world's x, y and z.

        The size is rounded up. A flat axis keeps its spacing.

        >>> Grid((10, 10, 5)).respaced((2.0, 2.0, 2.0)).size
        (5, 5, 3)
        """
        wanted = np.array((*spacing, 1.0)[:3])[np.abs(self.axes).argmax(axis=0)]
        if self.flat_axis >= 0:
            wanted[self.flat_axis] = self.spacing[self.flat_axis]
        field_of_view = np.multiply(self.size, self.spacing)
        size = np.ceil(field_of_view / wanted - SIZE_ROUNDING_VOXELS).astype(int)
        origin = self.to_world((wanted / self.spacing - 1) / 2)
        return replace(
            self,
            size=tuple(size.tolist()),
            spacing=tuple(wanted.tolist()),
            origin=tuple(origin.tolist()),
            other_transform=(),
        ).checked()
