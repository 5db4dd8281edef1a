"""From results to a manuscript, to a verdict on a target, and to the size of the next study."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from lesionscore.api.places import Place, checkout_near
from lesionscore.api.studies import Results, named_results, read_result
from lesionscore.errors import WrongUsage
from lesionscore.formats.files import write_atomically
from lesionscore.language import Language, Words
from lesionscore.messages import Message
from lesionscore.scoring.results.result import Result

if TYPE_CHECKING:
    from lesionscore.report.context import Context
    from lesionscore.scoring.results.scores import Verdict
    from lesionscore.study.planning import Plan
    from lesionscore.study.readers.results import ReaderStudy
    from lesionscore.study.targets import Target


ALONE = Message("Give a reader study alone, and with no option but the language.")


def paper(
    results: "Results | Result | ReaderStudy",
    out: Place,
    *,
    metrics: Sequence[str] = (),
    subgroups: Sequence[str] = (),
    names: Mapping[str, str] | None = None,
    percentile: bool = False,
    lang: Language = "en",
) -> list[Path]:
    """Write the tables, the figures, their captions and the methods. Returns the files.

    `metrics` names columns of `cases.csv`, or metrics of `scores.json`. The first ranks the models.
    `subgroups` are like `centre`, `size` or `age>=65`. `names` gives models other names.
    `percentile` asks for plain percentile intervals. A reader study takes none of these.
    """
    from lesionscore.report.paper.writing import write_files, write_paper
    from lesionscore.report.studies.readers import readers_document, readers_sheets
    from lesionscore.study.manuscript import Choices, Manuscript
    from lesionscore.study.readers.results import ReaderStudy, study_in

    say = Words(lang)
    first = results[0] if isinstance(results, list | tuple) and results else results
    if isinstance(first, str | Path) and (found := study_in(Path(first))):
        if isinstance(results, list | tuple) and len(results) > 1:
            raise WrongUsage(ALONE)
        results = found
    if isinstance(results, ReaderStudy):
        if metrics or subgroups or names or percentile:
            raise WrongUsage(ALONE)
        return write_files(readers_document(results, say), readers_sheets(results), Path(out), say)
    named = _renamed(named_results(results, by_folder=True), names or {})
    study = Manuscript.of(named, Choices(_listed(metrics), _listed(subgroups), percentile))
    near = first if isinstance(first, str | Path) else Path()
    verdicts = {model: _context(result, near).verdicts for model, result in named.items()}
    return write_paper(study, verdicts, Path(out), say)


def _listed(texts: str | Sequence[str]) -> Sequence[str]:
    return [texts] if isinstance(texts, str) else texts


def _renamed(results: dict[str, Result], names: Mapping[str, str]) -> dict[str, Result]:
    for name in (each for each in names if each not in results):
        raise WrongUsage(
            Message(
                "There is no {what} {name!r}. Choose from {names}.",
                what=Message("model"),
                name=name,
                names=", ".join(results),
            )
        )
    renamed = {names.get(name) or name: result for name, result in results.items()}
    if len(renamed) < len(results):
        raise WrongUsage(Message("Give each model a name of its own."))
    return renamed


def check_targets(
    result: Place | Result,
    targets: Sequence[str] = (),
    *,
    max_failed: str | int | None = None,
    out: Place | None = None,
    lang: Language = "en",
) -> "list[Verdict]":
    """Whether each target is met, not met or not tested; by default, each registered one.

    A target is written like `sensitivity>=0.8`, or `sensitivity[centre=*]>=0.7` within subgroups.
    For non-inferiority it names another result and a margin, like `mean_dice>=team/model-0.03`.
    `max_failed` is like `2%` or `3`. `out` is an HTML file, for a committee to sign.
    """
    from lesionscore.study import targets as accepting

    say = Words(lang)
    if out is not None and Path(out).suffix.lower() not in (".html", ".htm"):
        raise WrongUsage(
            Message(
                "Name an HTML file, such as acceptance.html. A browser prints it, or saves a PDF."
            )
        )
    scored = read_result(result)
    near = Path() if isinstance(result, Result) else result
    parsed = _known(targets, scored, None if max_failed is None else str(max_failed))
    context = _context(scored, near)
    if parsed:
        verdicts = accepting.check_targets(scored, parsed, lambda name: _rival(name, near))
        context = replace(context, verdicts=verdicts)
    if not context.verdicts:
        raise WrongUsage(
            Message("No target is registered for this result. Give one with --target.")
        )
    if out is not None:
        from lesionscore.report.page_words import PageWords
        from lesionscore.report.studies.acceptance import acceptance_page

        page = acceptance_page(
            scored.summary,
            scored.rules,
            context,
            PageWords(say.language),
            are_registered=not parsed,
        )
        write_atomically(Path(out), page)
    return context.verdicts


def plan(
    pilot: Place | Result | None,
    target: str | Sequence[str],
    *,
    claims: Sequence[str] = (),
    prevalence: float | None = None,
    power: float = 0.8,
) -> "Plan":
    """How many patients a study needs to meet every target with this chance.

    They are like the `pilot`'s. Without one, `claims` such as `sensitivity=0.9` are taken to be
    true, and `prevalence` is the share of the patients that is positive.
    """
    from lesionscore.study import planning
    from lesionscore.study.claims import Claim, Population, population_of
    from lesionscore.study.targets import Tested, parsed_targets

    if not target or (pilot is None) != bool(claims) or (prevalence is not None and not claims):
        raise WrongUsage(
            Message(
                "Give a target, and either a pilot's result or --claim. Only a claim takes "
                "--prevalence."
            )
        )
    if prevalence is not None and not 0 < prevalence < 1:
        raise WrongUsage(Message("Write a share as a number above 0 and under 1, such as 0.9."))
    if pilot is None:
        claimed = list(map(Claim.parse, _listed(claims)))
        populations = {
            each: population_of(each, claimed, prevalence) for each in parsed_targets(target)
        }
        return msgspec.structs.replace(planning.plan(populations, power), prevalence=prevalence)
    piloted = read_result(pilot)
    near = Path() if isinstance(pilot, Result) else pilot
    populations = {}
    for parsed in (
        part for each in _known(target, piloted) for part in each.in_each_subgroup(piloted)
    ):
        rival = _rival(parsed.rival, near) if parsed.rival else None
        if any(each and each.values.get(parsed.metric) is None for each in (piloted, rival)):
            raise WrongUsage(
                Message(
                    "The pilot has no value for {metric}. Choose another metric.",
                    metric=parsed.metric,
                )
            )
        populations[parsed] = Population(Tested.of(parsed, piloted, rival))
    return planning.plan(populations, power)


def _known(
    texts: str | Sequence[str], result: Result, max_failed: str | None = None
) -> "list[Target]":
    from lesionscore.metrics.definition import LIMITS, UNLIMITED
    from lesionscore.scoring.groups.strata import SIZE
    from lesionscore.study.conditions import Condition
    from lesionscore.study.shift.sides import column_of
    from lesionscore.study.targets import parsed_targets

    figures = result.summary.metrics
    limits = {name: LIMITS.get(figure.unit, UNLIMITED) for name, figure in figures.items()}
    targets = parsed_targets(texts, max_failed)
    for target in targets:
        target.refuse_unknown(limits)
        if (
            isinstance(target.subgroup, Condition)
            and target.subgroup.column != SIZE
            and result.outcomes
        ):
            column_of(result.outcomes.cases, target.subgroup.column)
    return targets


def _rival(name: str, near: Place) -> Result:
    """Another result, which may also be named by its folder beside this one."""
    beside = Path(near).parent / name
    return read_result(beside if beside.is_dir() and not Path(name).is_dir() else name)


def _context(result: Result, near: Place) -> "Context":
    from lesionscore.report.context import Context

    if not (result.summary.provenance.versioned and (checkout := checkout_near(near))):
        return Context()
    from lesionscore.repository.operations.report_context import context_of

    return context_of(checkout, result, past=[])
