"""Whether some results rest on one reference and one set of rules, so that they can be compared."""

from collections.abc import Mapping

import polars as pl

from lesionscore.errors import Problem, Problems, refusal
from lesionscore.geometry.boxes import BOX_3D, POINT
from lesionscore.matching.columns import TRUTH
from lesionscore.matching.outcomes import Outcomes, has_region
from lesionscore.messages import Message
from lesionscore.rules.model import Rules
from lesionscore.scoring.results.result import Result


def comparable(results: Mapping[str, Result]) -> dict[str, tuple[Rules, Outcomes]]:
    """Each result's rules and outcomes. Raises `Rejected` with every way in which they differ."""
    return scored_alike(results, on_one_reference=True)


def scored_alike(
    results: Mapping[str, Result], *, on_one_reference: bool = False
) -> dict[str, tuple[Rules, Outcomes]]:
    """As `comparable`, for results that may be of different cases."""
    scored = {}
    for name, result in results.items():
        if not (result.rules and result.outcomes):
            fix = Message(
                "give a folder that --out named; a test set's results need the hidden remote"
            )
            raise refusal(name, Message("it holds no case-level outcomes"), fix, code="policy")
        scored[name] = result.rules, result.outcomes

    first_name, *others = results
    first = results[first_name].summary.provenance
    problems = Problems()
    for name in others:
        source = results[name].summary.provenance
        agrees = {
            Message("rules"): scored[name][0].sha256 == scored[first_name][0].sha256,
            Message("metric definitions"): source.definitions == first.definitions,
            Message("common spacing"): source.common_spacing == first.common_spacing,
            Message("regions"): source.regions == first.regions,
        }
        if not on_one_reference:
            agrees[Message("unit")] = scored[name][1].unit == scored[first_name][1].unit
        elif source.versioned and first.versioned:
            agrees[Message("package")] = source.package_sha256 == first.package_sha256
        else:
            agrees |= _same_reference(scored[name][1], scored[first_name][1])
        for words in (words for words, is_same in agrees.items() if not is_same):
            cause = Message(
                "it differs from {first_name} in its {words}", first_name=first_name, words=words
            )
            fix = (
                Message("give both the same --cases")
                if words in ("cases", "patients")
                else Message("score both alike")
            )
            problems.append(Problem("rule_mismatch", name, cause, fix))
    problems.raise_any()
    return scored


def _same_reference(first: Outcomes, second: Outcomes) -> dict[Message, bool]:
    """Loose files have no hash, so they are known by their cases and their reference's shapes."""

    def regions(outcomes: Outcomes) -> pl.DataFrame:
        rows = outcomes.regions.filter(has_region("reference"))
        return rows.select("case", "label", "size")

    def lesions(outcomes: Outcomes) -> pl.DataFrame:
        return outcomes.main.lesions.select("case", *POINT, *BOX_3D, "size")

    def truths(outcomes: Outcomes) -> pl.DataFrame:
        return outcomes.cases.select(pl.selectors.starts_with(TRUTH))

    return {
        Message("cases"): first.cases["case_id"].equals(second.cases["case_id"]),
        Message("patients"): first.cases["patient_id"].equals(second.cases["patient_id"]),
        Message("reference"): all(
            _alike(part(first), part(second)) for part in (regions, lesions, truths)
        ),
    }


def _alike(first: pl.DataFrame, second: pl.DataFrame) -> bool:
    """A result of an earlier format did not keep every column."""
    known = [
        name
        for name in first.columns
        if first[name].count() and name in second.columns and second[name].count()
    ]
    first, second = (
        rows.select(known).with_columns(pl.col(pl.Float64).round(6)) for rows in (first, second)
    )
    return len(first) == len(second) and first.equals(second)
