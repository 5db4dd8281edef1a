"""One item for the viewer: the reference's shapes, over the case's image."""

from pathlib import Path

import polars as pl

from lesionscore.errors import Unusable
from lesionscore.geometry.boxes import POINT
from lesionscore.matching.columns import LIMITS, REFERENCE, with_declared
from lesionscore.matching.outcomes import MAIN_TASK
from lesionscore.messages import Message
from lesionscore.report.cases.images import Images, images_for
from lesionscore.report.cases.lesions import rings_of
from lesionscore.report.cases.listing import Listing
from lesionscore.repository.records.results import images_of
from lesionscore.review.queues import Queue, Shapes
from lesionscore.tracks.lesions import LesionTrack


def listing_of(shapes: Shapes) -> Listing:
    """Its first row is the item's own."""
    schema = {name: REFERENCE.get(name, pl.String) for name in shapes.rows[0]}
    rows = with_declared(pl.DataFrame(shapes.rows, schema), {**LIMITS, "frame": pl.Int64})
    rows = rows.with_columns(
        case_id=pl.lit(shapes.case["case_id"]),
        task=pl.lit(MAIN_TASK),
        sketch=pl.when(pl.col("outline").is_null()).then("sketch"),
    )
    return Listing(rows.drop("outline"), len(rows), {MAIN_TASK: shapes.task}, rings=rings_of(rows))


def image_of(root: Path, queue: Queue, shapes: Shapes, track: LesionTrack) -> Images | None:
    """None if this clone has no images of the set."""
    folder = images_of(root, queue.package.track, queue.package.set)
    cases = pl.DataFrame([shapes.case])
    return images_for(folder, track, cases, [listing_of(shapes)]) if folder else None


def refuse_beyond_image(
    root: Path, queue: Queue, shapes: Shapes, track: LesionTrack, place: list[float]
) -> None:
    """Raise `Unusable` if this clone has an image that fits the case, but does not hold a place."""

    def fits(candidate: Shapes) -> bool:
        images = image_of(root, queue, candidate, track)
        return not (images and images.problems)

    point = dict(zip(POINT, place, strict=True)) | {"side": "reference", "geometry": "point"}
    rows = [*shapes.rows, dict.fromkeys(shapes.rows[0]) | point]
    if not fits(Shapes(rows, shapes.case, shapes.task)) and fits(shapes):
        raise Unusable(
            Message("that place lies outside the case's image"), Message("check its x, y and z")
        )
