"""A manuscript's files, in one folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import polars as pl

from lesionscore.errors import WrongUsage
from lesionscore.formats.documents import as_model, read_json, write_json
from lesionscore.formats.files import write_atomically
from lesionscore.formats.tables import write_csv
from lesionscore.language import Words
from lesionscore.messages import Message
from lesionscore.progress import tracked
from lesionscore.report import canvas
from lesionscore.report.paper import tables
from lesionscore.report.paper.figures import figures
from lesionscore.report.paper.methods import methods_paragraph
from lesionscore.scoring.results.scores import Verdict
from lesionscore.scoring.results.workbook import write_sheets
from lesionscore.study.manuscript import Manuscript

LISTING = "contents.json"
FIGURES = "figures"
SHAREABLE = ("froc", "pr", "rank_stability")  # a shareable report has these curves too


class Listing(msgspec.Struct):
    """The files that were written, so that the next run replaces those and no others."""

    files: list[str]
    format: int = 1


def write_paper(
    study: Manuscript,
    verdicts: Mapping[str, Sequence[Verdict]],
    out: Path,
    say: Words,
    *,
    shareable: bool = False,
) -> list[Path]:
    """Everything is drawn first, so a failure leaves the folder as it was.

    A `shareable` one has no figure of cases or subgroups, and no metric of a few patients.
    """
    if shareable:
        study = study.without_rare_entries()
    charts = [each for each in figures(study, say) if not shareable or each.name in SHAREABLE]
    worded = list(tables.worded(study, say))
    tested = [
        chart.points["column"][0]
        for chart in charts
        if chart.points.get_column("p_of_difference", default=pl.Series()).count()
    ]
    files = {
        "table.md": tables.markdown(worded).encode(),
        "table.tex": tables.latex(worded).encode(),
        "methods.md": methods_paragraph(study, say, tested, verdicts).encode(),
    }
    sheets = {"table": study.table} | ({"tests": study.tests} if len(study.tests) else {})
    frames = {f"{name}.csv": rows for name, rows in sheets.items()}
    for chart in tracked(charts, len(charts), "Drawing"):
        frames[f"{FIGURES}/{chart.name}.csv"] = chart.points
        names = chart.points.select(pl.col(pl.String).exclude("case_id").unique().str.join()).row(0)
        with canvas.drawing("".join([*names, chart.name, study.leading.name, say("Model")])):
            axes = chart.draw()
            for kind in canvas.FORMATS:
                files[f"{FIGURES}/{chart.name}.{kind}"] = canvas.file_of(axes, kind)

    written = sorted([*files, *frames, "table.xlsx"])
    _make_room(out, written)
    write_json(out / LISTING, Listing(written))
    for name, data in files.items():
        write_atomically(out / name, data)
    for name, rows in frames.items():
        write_csv(out / name, rows.with_columns(pl.col(pl.Float64).round(12)))
    write_sheets(out / "table.xlsx", sheets)
    return [out / name for name in written]


def _make_room(out: Path, names: Sequence[str]) -> None:
    listing = out / LISTING
    earlier = as_model(read_json(listing), Listing, listing).files if listing.is_file() else []
    if others := [name for name in names if name not in earlier and (out / name).exists()]:
        raise WrongUsage(
            Message("{path} would be lost. Choose another --out.", path=out / others[0])
        )
    for path in (*out.glob("*.*"), *out.glob(f"{FIGURES}/*.*")):
        if path.relative_to(out).as_posix() in earlier:
            path.unlink()
