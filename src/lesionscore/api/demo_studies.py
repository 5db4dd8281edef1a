"""The demo's reader study, acceptance test and shift, made as a user would make them."""

from pathlib import Path

from lesionscore.api.evidence import readers, shift
from lesionscore.api.publishing import check_targets
from lesionscore.demo.diagnosis import NAME, write_reader_tables
from lesionscore.language import LANGUAGES, Words
from lesionscore.repository.records.history import current_scores
from lesionscore.repository.storage.layout import REPORTS, STUDIES

TARGETS = (
    "pneumonia_auc>=0.85",
    "pneumonia_sensitivity>=0.8",
    "pneumonia_specificity[scanner=*]>=0.8",
)


def write_studies(root: Path) -> None:
    """In every language, beside the reports."""
    out = root / REPORTS / STUDIES
    result = next(
        root / "results" / path
        for path, scores in current_scores(root).items()
        if (scores.track, scores.provenance.model) == (NAME, "improved")
    )
    tables = write_reader_tables(out)
    for language in LANGUAGES:
        readers(*tables, threshold=3, power=0.8, out=out, lang=language)
        shift(result, by="date", out=out, lang=language)
        page = out / Words(language).file_name("acceptance")
        check_targets(result, TARGETS, max_failed="1%", out=page, lang=language)
