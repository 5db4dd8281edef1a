"""Holding what `drawings.js` found to the verdicts."""

import math

import pytest
import shapely


def _polygon(path):
    rings = (ring.split("L") for ring in path.replace("Z", "").split("M")[1:])
    return shapely.union_all(
        [shapely.Polygon([tuple(map(float, xy.split(","))) for xy in ring]) for ring in rings]
    )


def agreements(row):
    """Assert that a row's drawing says what its figures say. Yields each kind of check made."""
    if "views" not in row:
        assert row["outcome"] in ("discarded", "not_scored"), row
        return
    views = row["views"]
    if row["side"] == "reference":
        assert row["share"] > 0.08, row
    if row["hasPartner"] and row["distance_limit"]:
        for view in (view for view in views if view["limit"] and view["mark"]):
            is_inside = math.dist(view["mark"], view["limit"][:2]) <= view["limit"][2]
            assert is_inside == (row["distance"] <= row["distance_limit"]), row
        if row["distance"] > 1e-3:
            true_to_scale = views[-1]
            drawn = math.dist(true_to_scale["mark"], true_to_scale["centre"])
            assert drawn == pytest.approx(row["distance"], abs=1e-3), row
            assert true_to_scale["limit"][2] == pytest.approx(row["distance_limit"], abs=1e-3)
        yield "distance"
    if len(views[0]["outlines"]) == 2:
        first, second = map(_polygon, views[0]["outlines"])
        drawn = first.intersection(second).area / first.union(second).area
        assert drawn == pytest.approx(row["iou"], abs=0.005), row
        yield "outlines"
    if "voxels" in row and not row["hasFrames"]:
        first, second, shared = row["voxels"]
        assert 2 * shared / (first + second) == pytest.approx(row["dice"], abs=1e-5), row
        yield "masks"
    if row["outcome"] == "tp":
        assert row["hasPartner"], row
        shows_both = row.get("edges") == [True, True] or len(views[0]["outlines"]) == 2
        assert shows_both or (views[-1]["mark"] and views[-1]["limit"]), row
        yield "hit"
