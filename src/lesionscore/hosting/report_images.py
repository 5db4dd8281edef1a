"""The whole image of a case in a manager's report."""

from functools import lru_cache
from pathlib import Path

from lesionscore.errors import NotFound
from lesionscore.formats.scans import slices_of
from lesionscore.geometry.grid import Grid
from lesionscore.hosting.images import NO_IMAGE
from lesionscore.protocols.registry import scorer_of
from lesionscore.report.cases.fitting import placed_grid
from lesionscore.report.cases.images import image_of_case, space_of
from lesionscore.report.page import listings_of
from lesionscore.repository.records.results import images_of, result_of
from lesionscore.repository.storage.places import ResultPlace
from lesionscore.repository.syncing.checkout import Checkout


@lru_cache(maxsize=64)
def placed_in_report(
    root: Path, place: ResultPlace, case: str, task: str, _version: object
) -> tuple[Path, Grid, bool]:
    """Its file, its grid, and whether it has depth. Raises `Unusable` if it does not fit."""
    result = result_of(Checkout(root), place.path)
    folder = images_of(root, result.summary.track, place.board.set)
    if not (folder and result.rules and result.outcomes):
        raise NotFound(NO_IMAGE)
    track = scorer_of(result.rules)
    for facts in result.outcomes.cases.filter(case_id=case).to_dicts():
        for listing in listings_of(track, result.outcomes).values():
            rows = listing.rows.filter(case_id=case, task=task).head(1).to_dicts()
            if rows and (path := image_of_case(folder, facts)):
                space = space_of(track, facts, listing, rows[0])
                return path, placed_grid(slices_of(path).grid, space)[0], not space.is_planar
    raise NotFound(NO_IMAGE)
