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
from lesionscore.report.citations import Citations
from lesionscore.report.documents import Document
from lesionscore.report.paper import tables
from lesionscore.report.paper.figures import figures
from lesionscore.report.paper.methods import methods_paragraph
from lesionscore.scoring.results.scores import Verdict
from lesionscore.scoring.results.workbook import write_sheets
from lesionscore.study import cohort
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
    """A `shareable` one has no figure of cases or subgroups, and no metric of a few patients."""
    if shareable:
        study = study.without_rare_entries()
    sheets = {"table": study.table, "tests": study.tests}
    worded = list(tables.worded(study, say))
    subgroups = pl.DataFrame(schema=cohort.SUBGROUPS)
    if not shareable:
        subgroups = cohort.subgroup_table(study)
        sheets |= {"cohort": cohort.cohort_table(study), "subgroups": subgroups}
        worded.insert(0, tables.cohort_words(sheets["cohort"], say))
        worded += tables.subgroup_words(study, subgroups, say)
    charts = [
        each for each in figures(study, subgroups, say) if not shareable or each.name in SHAREABLE
    ]
    citations = Citations()
    methods = methods_paragraph(study, say, citations, subgroups, charts, verdicts)
    document = Document(tables=worded, charts=lambda: charts, methods=methods, citations=citations)
    return write_files(document, sheets, out, say)


def write_files(
    document: Document, sheets: Mapping[str, pl.DataFrame], out: Path, say: Words
) -> list[Path]:
    """Everything is drawn first, so a failure leaves the folder as it was."""
    charts = document.charts()
    sheets = {name: rows for name, rows in sheets.items() if len(rows)}
    references = (f"{at}. {work}" for at, work in enumerate(document.citations.references, 1))
    texts = {
        "table.md": tables.markdown(document.tables, say),
        "table.tex": tables.latex(document.tables),
        "methods.md": "\n".join([say.sentences(document.methods), "", *references, ""]),
        "captions.md": "".join(
            say(
                "**Figure {number}** (`{name}`). {caption}",
                number=at,
                name=each.name,
                caption=each.caption,
            )
            + "\n\n"
            for at, each in enumerate(charts, 1)
        ),
    }
    files = {name: text.encode() for name, text in texts.items() if text}
    frames = {f"{name}.csv": rows for name, rows in sheets.items()}
    for chart in tracked(charts, len(charts), "Drawing"):
        frames[f"{FIGURES}/{chart.name}.csv"] = chart.points
        with canvas.drawing(chart.text):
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
