"""One slice of an image, as the viewer asks for it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Query
from fastapi.responses import Response

from lesionscore.api.hosting import Hosting


@dataclass(frozen=True)
class Wanted:
    """`axis` is the image's own, and `index` counts along it."""

    axis: Annotated[int, Query(ge=0, le=2)] = 2
    index: Annotated[int, Query(ge=0)] = 0


WantedSlice = Annotated[Wanted, Depends()]


def slice_of(hosting: Hosting, path: Path, wanted: Wanted, *, has_depth: bool) -> Response:
    """Its bare values, row by row. The status 202 says to ask again."""
    values = hosting.volumes.cut(path, wanted.axis, wanted.index, has_depth=has_depth)
    if values is None:
        return Response(status_code=202)
    headers = {"X-Value-Type": values.dtype.name}
    return Response(values.tobytes(), headers=headers, media_type="application/octet-stream")
