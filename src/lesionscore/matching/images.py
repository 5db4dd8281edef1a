"""Which of a case's images a lesion lies on (THY-10). Its mask is in a folder of that name."""

from collections.abc import Sequence

import polars as pl


def image_of(mask: str | None, images: Sequence[str] | None) -> str | None:
    """None where the case names no images, or has several and the path names none.

    >>> image_of("p1/s2/n.nii.gz", ["s1", "s2"]), image_of("n.nii.gz", ["s1"])
    ('s2', 's1')
    """
    if not images or len(images) == 1:
        return images[0] if images else None
    folders = reversed((mask or "").split("/")[:-1])
    return next((name for name in folders if name in images), None)


def with_images(lesions: pl.DataFrame, cases: pl.DataFrame) -> pl.DataFrame:
    """Add `image`, which is null unless the case has several."""
    several = {}
    if "images" in cases.columns:
        several = dict(cases.filter(pl.col("images").list.len() > 1)["case_id", "images"].rows())
    if not several:
        return lesions.with_columns(image=pl.lit(None, pl.String))
    found = [image_of(mask, several.get(case)) for case, mask in lesions["case_id", "mask"].rows()]
    return lesions.with_columns(image=pl.Series(found, dtype=pl.String))
