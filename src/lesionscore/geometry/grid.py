"""Where the voxels of a 2-D image, a volume or a video lie."""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from lesionscore.errors import Unusable
from lesionscore.geometry.arrays import Floats

MAX_VOXELS = 2**32
MAX_ROWS = 2**24
MAX_SIDE = 2**16
MAX_SHEAR = 0.01
SAME_PLACE_VOXELS = 0.05
DIRECTION_ROUNDING = 1e-3
IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Grid:
    """Size and spacing are in (x, y, z) order, x fastest in memory; z is the slice or frame.

    Origin and direction are as ITK reports them (GEN-1). A picture has no header: it is not
    `placed`, and its unit is the pixel until someone gives it a spacing.
    """

    size: tuple[int, ...]
    spacing: tuple[float, ...] = (1.0, 1.0, 1.0)
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)
    direction: tuple[float, ...] = IDENTITY
    placed: bool = True
    unit: str = "mm"

    @classmethod
    def of_picture(cls, size: tuple[int, ...]) -> "Grid":
        """Pixel i spans i to i + 1, as boxes and polygons drawn on the picture do."""
        return cls(size, origin=(0.5, 0.5, 0.0), placed=False, unit="px")

    def with_spacing(self, spacing: tuple[float, ...] | None) -> "Grid":
        """Give a picture its spacing. A header's own spacing stands."""
        if self.placed or spacing is None:
            return self
        x, y, z = (*spacing, 1.0)[:3]
        return replace(self, spacing=(x, y, z), origin=(x / 2, y / 2, 0.0), unit="mm")

    def checked(self) -> "Grid":
        if min(self.size) < 1:
            raise Unusable(f"the header gives the size {self.size}", "export the mask again")
        rows = self.size[1] * self.size[2]
        if math.prod(self.size) > MAX_VOXELS or rows > MAX_ROWS or max(self.size) > MAX_SIDE:
            raise Unusable(
                f"the header claims {self.size_text} voxels, which is past the limit",
                f"keep a mask within {MAX_VOXELS:,} voxels, {MAX_ROWS:,} rows and {MAX_SIDE:,} on a side",
            )
        numbers = (*self.spacing, *self.origin, *self.direction)
        if not all(abs(number) < 1e9 for number in numbers) or min(self.spacing) < 1e-9:
            raise Unusable(
                "the header's spacing, origin or direction is not a usable number",
                "export the mask with its image's header",
            )
        if self.shear > MAX_SHEAR:
            raise Unusable(
                f"the axes have a shear of {self.shear:.3g}, so distances along them would be wrong",
                "resample the mask onto a grid with perpendicular axes",
            )
        return self

    @property
    def size_text(self) -> str:
        return "x".join(map(str, self.size))

    @property
    def spacing_text(self) -> str:
        return "x".join(f"{self.spacing[axis]:.4g}" for axis in self.spatial_axes)

    @property
    def axes(self) -> Floats:
        return np.array(self.direction).reshape(3, 3)

    @property
    def shear(self) -> float:
        return float(np.abs(self.axes.T @ self.axes - np.eye(3)).max())

    @property
    def flat_axis(self) -> int:
        """The axis that an image of one slice does not have, or -1 (MET-2)."""
        return max((axis for axis in range(3) if self.size[axis] == 1), default=-1)

    @property
    def spatial_axes(self) -> list[int]:
        return [axis for axis in range(3) if axis != self.flat_axis]

    @property
    def diagonal(self) -> float:
        return math.hypot(*(self.size[axis] * self.spacing[axis] for axis in self.spatial_axes))

    @property
    def voxel_volume(self) -> float:
        return math.prod(self.spacing)

    def to_world(self, indices: Floats) -> Floats:
        return np.asarray((indices * self.spacing) @ self.axes.T + self.origin)

    def to_index(self, points: Floats) -> Floats:
        return np.asarray((points - self.origin) @ np.linalg.inv(self.axes).T / self.spacing)

    def corners(self) -> Floats:
        """The indices of the eight outer corners."""
        return np.array(list(product(*((-0.5, side - 0.5) for side in self.size))))

    def same_as(self, other: "Grid") -> bool:
        """Equal, but for the rounding that headers suffer."""
        if self == other:
            return True
        drift = np.abs(other.to_index(self.to_world(self.corners())) - self.corners())
        # A quaternion stores a direction coarsely, so the far corners drift more than the first.
        allowed = min(SAME_PLACE_VOXELS + DIRECTION_ROUNDING * max(self.size), 0.49)
        return self.size == other.size and bool(
            drift[0].max() <= SAME_PLACE_VOXELS and drift.max() <= allowed
        )

    def respaced(self, spacing: tuple[float, ...]) -> "Grid":
        """The same field of view at a spacing given along the world's x, y and z."""
        wanted = np.array((*spacing, 1.0)[:3])[np.abs(self.axes).argmax(axis=0)]
        if self.flat_axis >= 0:
            wanted[self.flat_axis] = self.spacing[self.flat_axis]
        size = np.ceil(np.multiply(self.size, self.spacing) / wanted - 1e-6).astype(int)
        origin = self.to_world((wanted / self.spacing - 1) / 2)
        return replace(
            self,
            size=tuple(size.tolist()),
            spacing=tuple(wanted.tolist()),
            origin=tuple(origin.tolist()),
        ).checked()
