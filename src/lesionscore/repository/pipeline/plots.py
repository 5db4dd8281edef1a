"""The tables that `dvc plots` draws. They go to Git, so each is an aggregate on a fixed grid."""

import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from lesionscore.formats.files import write_atomically
from lesionscore.matching.outcomes import Outcomes
from lesionscore.report.curves import detection_curves
from lesionscore.repository.records.attempts import Rates
from lesionscore.repository.storage import layout
from lesionscore.scoring.results.scores import Scores
from lesionscore.tracks.base import Track

CURVES = {"froc": ("fp_per_case", "sensitivity"), "pr": ("recall", "precision")}
KEPT_POINTS = 65


def _table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    return "".join(",".join(map(str, row)) + "\n" for row in (header, *rows))


def write_curves(folder: Path, track: Track, outcomes: Outcomes, scores: Scores) -> None:
    """A model's FROC and PR curves, if it has lesions to find."""
    for name, line in detection_curves(track, outcomes, scores, with_bands=False).items():
        header = CURVES[name]
        points = line.filter(~line["operating"])["x", "y"].to_numpy().round(4).tolist()
        if points:
            step = -(-len(points) // KEPT_POINTS)
            write_atomically(folder / f"{name}.csv", _table(header, points[::step]))


def publish_curves(root: Path, made: Collection[str], standing: Collection[str]) -> None:
    """Copy the curves of the results `made` here, and drop all others but the `standing` ones."""
    for name in CURVES:
        top = root / layout.PLOTS / name
        for path in top.rglob("*.csv"):
            if path.relative_to(top).as_posix().removesuffix(".csv") not in standing:
                path.unlink()
        for result_path in made:
            source = layout.stage_folder(root, "bootstrap") / result_path / f"{name}.csv"
            if source.is_file():
                (top / result_path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, top / f"{result_path}.csv")


def publish_rates(root: Path, rates: Rates) -> None:
    """The share of each week's pushes that was rejected."""
    rows = (
        (week, of_week.attempts, of_week.rejected, of_week.rate)
        for week, of_week in rates.by_week.items()
    )
    text = _table(("week", "attempts", "rejected", "rate"), rows)
    write_atomically(root / layout.PLOTS / "rejections.csv", text)
