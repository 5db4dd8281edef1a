"""`--coordinates`: a draft's lesions from RAS or from voxel indices, into mm in LPS (GEN-1)."""

import numpy as np
import polars as pl

from lesionscore.errors import WrongUsage, blaming, refusal
from lesionscore.formats.cells import Cells
from lesionscore.formats.tables import ROW, Table
from lesionscore.geometry.arrays import Floats
from lesionscore.geometry.boxes import BOX_3D, POINT
from lesionscore.inputs.drafts.draft import Draft
from lesionscore.inputs.tables.attribute_cells import given_columns, read_attribute
from lesionscore.inputs.tables.lesion_geometry import polygon_in
from lesionscore.inputs.tables.units import Mover, index_maps, moved
from lesionscore.matching.columns import ATTRIBUTE
from lesionscore.messages import Message
from lesionscore.sources.images import Images

FROM_RAS = {3: np.diag([-1.0, -1, 1, 1])[:3], 2: np.diag([-1.0, -1, 1])[:2]}
NO_MAP = {rank: np.full_like(affine, np.nan) for rank, affine in FROM_RAS.items()}


def to_world(draft: Draft) -> None:
    """Without images, indices are left as pixels, for the package's own spacing or masks."""
    frame = draft.reading.get("coordinates")
    images = Images.given(draft.reading) if frame == "voxel" else None
    if draft.track.units == "px" and frame in ("lps", "ras"):
        raise WrongUsage(Message("This task is in pixels, and mm cannot be turned into those."))
    if frame in (None, "lps") or draft.track.units == "px":
        return
    if frame == "voxel" and images is None:
        if draft.track.is_protocol:
            raise WrongUsage(Message("Voxel indices need their images. Give them with --like."))
        draft.units = "px"
        return

    rows = pl.DataFrame(draft.lesions, infer_schema_length=None)
    if rows.is_empty():
        return
    cases = rows["case_id"].unique(maintain_order=True)
    maps = [_from_indices(draft, images, case) if images else FROM_RAS for case in cases]
    draft.problems.raise_any()
    if images and not draft.reading.get("as_given"):
        _refuse_array_order(draft, rows)
    by_rank = {rank: np.array([each[rank] for each in maps]) for rank in FROM_RAS}
    draft.lesions = _moved(draft, rows, Mover(rows["case_id"], cases, by_rank))
    draft.units = "mm"
    draft.describe(Message("Coordinates are turned from {frame} into mm in LPS.", frame=frame))


def _from_indices(draft: Draft, images: Images, case: str) -> dict[int, Floats]:
    with draft.problems.gathering(), blaming(draft.name, case):
        grid = images.grid_of(case).with_spacing(tuple(draft.reading.get("spacing", ())) or None)
        if grid.unit != "mm":
            raise WrongUsage(Message("A picture has no spacing. Give it with --spacing."))
        draft.grids[case] = grid
        return index_maps(grid)
    return NO_MAP


def _refuse_array_order(draft: Draft, rows: pl.DataFrame) -> None:
    """FIT-2: many indices lie outside their image, and in the order z, y, x none would."""
    axes = next((each for each in (POINT, BOX_3D[:3]) if set(each) <= set(rows.columns)), None)
    if axes is None:
        return
    indices = rows.select(pl.col(axes).cast(pl.Float64, strict=False)).to_numpy()
    sizes = np.array([draft.grids[case].size for case in rows["case_id"]])
    outside, reversed_outside = ((each > sizes).any(axis=1) for each in (indices, indices[:, ::-1]))
    if outside.sum() >= 2 and outside.mean() >= 0.2 and not reversed_outside.any():
        cause = Message(
            "{count} of its indices lie outside their image, and none would in the order z, y, x",
            count=outside.sum(),
        )
        raise refusal(draft.name, cause, Message("swap the columns x and z; or give --as-given"))


def _moved(draft: Draft, rows: pl.DataFrame, mover: Mover) -> pl.DataFrame:
    """A row with a cell that cannot be read stays as it is, so that the gates name that cell."""
    texts = rows.select(pl.exclude(ROW).cast(pl.String).fill_null(""))
    cells = Cells(Table(draft.name, texts.insert_column(0, pl.Series(ROW, range(len(rows))))))
    unit = "px" if draft.reading.get("coordinates") == "voxel" else "mm"
    typed = [cells.numbers(name, unit=unit) for name in (*POINT, *BOX_3D)]
    typed += cells.parsed("polygon", polygon_in, {"polygon": pl.String}).get_columns()
    keypoints = [
        name
        for name, attribute in draft.track.rules.delivered.items()
        if attribute.kind == "keypoint" and given_columns(cells, name)
    ]
    for name in keypoints:
        axes = read_attribute(cells, name, draft.track.rules.delivered[name], predicted=True)
        typed += [axis.alias(ATTRIBUTE + axis.name) for axis in axes]

    new = moved(pl.DataFrame(typed).with_columns(geometry=pl.lit("point")), mover)
    new = new.drop("geometry").rename(lambda name: name.removeprefix(ATTRIBUTE))
    for name in (name for name in keypoints if name in rows.columns):
        point = pl.format("[{}, {}, {}]", *(f"{name}.{axis}" for axis in POINT))
        new = new.with_columns(point.alias(name))
    changed = (name for name in new.columns if name in rows.columns)
    return rows.with_columns(pl.coalesce(new[name], name) for name in changed)
