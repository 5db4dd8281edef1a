"""Reader studies, and shifts between devices, copies and months."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lesionscore.api.places import Place, optional_path, rulebook_near
from lesionscore.api.studies import named_results
from lesionscore.errors import WrongUsage, refusal
from lesionscore.execution import Runner
from lesionscore.formats.documents import json_text, write_json
from lesionscore.formats.files import write_atomically
from lesionscore.inputs.options import stated
from lesionscore.inputs.tables.usual_headers import USUAL
from lesionscore.language import LANGUAGES, Language, Words
from lesionscore.messages import Message
from lesionscore.metrics.definition import RESAMPLES
from lesionscore.scoring.results.result import Result

if TYPE_CHECKING:
    from lesionscore.metrics.readings import Design
    from lesionscore.report.documents import Document
    from lesionscore.study.readers.results import ReaderStudy
    from lesionscore.study.shift.results import Shift

log = logging.getLogger(__name__)


def readers(
    cases: Any,
    ratings: Any = None,
    *,
    lesions: Any = None,
    standalone: str | None = None,
    baseline: str | None = None,
    margin: float | None = None,
    threshold: float | None = None,
    model_threshold: float | None = None,
    figure: str | None = None,
    power: float | None = None,
    effect: float | None = None,
    sizes: Sequence[tuple[int, int]] = (),
    out: Place | None = None,
    lang: Language = "en",
    rules: Place | None = None,
    workers: int | None = None,
    **reading: Any,
) -> "ReaderStudy":
    """Compare conditions, or a model with the readers. See docs/readers.md.

    `cases` and `ratings` are tables or data frames, or a package and its readers' marks. `sizes`
    are pairs of readers and patients. `reading` has options such as `columns` and `encoding`.
    """
    from lesionscore.study.readers.analysis import Choices, analyse
    from lesionscore.study.readers.results import FILE

    say = Words(lang)
    design = _design(cases, ratings, lesions, standalone, reading, rules, workers)
    for note in design.notes:
        log.info(note)
    choices = Choices(
        standalone=standalone,
        baseline=baseline,
        margin=margin,
        threshold=threshold,
        model_threshold=model_threshold,
        figure=figure,
        power=power,
        effect=effect,
        sizes=sizes,
    )
    inputs = [
        Path(each).absolute().name if isinstance(each, str | Path) else "data frame"
        for each in (cases, lesions, ratings)
        if each is not None
    ]
    study = analyse(design, choices, inputs)
    if out is not None:
        _write(Path(out), FILE, study, say)
    return study


def _design(
    cases: Any,
    ratings: Any,
    lesions: Any,
    model: str | None,
    reading: Mapping[str, Any],
    rules: Place | None,
    workers: int | None,
) -> "Design":
    from lesionscore.sources.rating_tables import Tables, read_design

    options = stated(reading)
    if isinstance(cases, str | Path) and (Path(cases).is_dir() or Path(cases).suffix == ".zip"):
        from lesionscore.study.readers.marks import design_of_marks, design_of_own_readers

        if lesions is not None:
            raise WrongUsage(Message("A package has its own lesions. Leave out --lesions."))
        rulebook = rulebook_near(cases, rules)
        with Runner(workers) as runner:
            if ratings is None:
                return design_of_own_readers(Path(cases), rulebook, runner)
            return design_of_marks(Path(cases), Path(ratings), options, rulebook, runner)
    for name in sorted(options.keys() - {"columns", "encoding"}):
        raise WrongUsage(Message("The option {name} serves only a package's marks.", name=name))
    tables = Tables(options.get("columns") or {}, options.get("encoding"), tuple(USUAL))
    return read_design(tables, cases, cases if ratings is None else ratings, lesions, model)


def shift(
    result: Place | Result,
    other: Place | Result | None = None,
    *,
    by: str | None = None,
    within: str | None = None,
    baseline: str | None = None,
    period: str | None = None,
    metrics: Sequence[str] = (),
    bootstrap: int = RESAMPLES,
    cases: Place | None = None,
    threshold: float | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    out: Place | None = None,
    lang: Language = "en",
) -> "Shift":
    """One model on two sets, on the values of a column, or over time. See docs/shift.md.

    Without labels, `result` is the model's own table, and `cases` may list every case.
    """
    from lesionscore.sources.rating_tables import Tables
    from lesionscore.study.shift import samples, sides, testing
    from lesionscore.study.shift.results import FILE

    say = Words(lang)
    given = [result] if other is None else [result, other]
    table = result if isinstance(result, str | Path) and Path(result).is_file() else None
    if table and other is None:
        inputs = [Path(table).name]
        tables = Tables(columns or {}, encoding)
        sample = samples.of_predictions(tables, Path(table), optional_path(cases), threshold)
    elif table:
        raise refusal(table, Message("it is no result"), Message("score each set first"))
    elif cases or columns or encoding or threshold is not None:
        raise WrongUsage(
            Message("A result has its cases and its threshold. Give those options when you score.")
        )
    else:
        results = named_results(given, by_folder=True)
        if len(results) != len(given):
            raise WrongUsage(Message("Give one result, or two different ones, of one model."))
        inputs = [_inputs_of(each) for each in results.values()]
        first = next(iter(results.values())).outcomes
        is_dated = bool(by and first and sides.is_dated(first.cases, by, period))
        sample = samples.of_results(results, over_periods=is_dated)
    choices = sides.Choices(by=by, within=within, baseline=baseline, period=period)
    names = [metrics] if isinstance(metrics, str) else metrics
    found = testing.find_shift(sample, choices, names, bootstrap)
    found.inputs = inputs
    if out is not None:
        _write(Path(out), FILE, found, say)
    return found


def _inputs_of(result: Result) -> str:
    source = result.summary.provenance
    if source.versioned:
        return f"{source.team}/{source.model} · {source.set} · {source.package}"
    return " · ".join(source.inputs or ())


def document_of(study: "ReaderStudy | Shift", say: Words) -> "Document":
    """What its page and its command say."""
    from lesionscore.report.studies.readers import readers_document
    from lesionscore.report.studies.shift import shift_document
    from lesionscore.study.shift.results import Shift

    return shift_document(study, say) if isinstance(study, Shift) else readers_document(study, say)


def study_page(study: "ReaderStudy | Shift", say: Words) -> str:
    """Its report, as HTML."""
    from lesionscore.report.documents import page_of

    return page_of(document_of(study, say), say)


def _write(out: Path, file: str, study: "ReaderStudy | Shift", say: Words) -> None:
    page = study_page(study, say)
    stem = Path(file).stem
    # A page in another language would still show the earlier study.
    if (out / file).is_file() and (out / file).read_bytes() != json_text(study).encode():
        for language in LANGUAGES:
            (out / Words(language).file_name(stem)).unlink(missing_ok=True)
    write_json(out / file, study)
    write_atomically(out / say.file_name(stem), page)
