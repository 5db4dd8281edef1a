"""From results to a manuscript, to a verdict on a target, and to the size of the next study."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lesionscore.api.places import Place, checkout_near
from lesionscore.api.studies import Results, named_results, read_result
from lesionscore.errors import WrongUsage
from lesionscore.language import Language, Words
from lesionscore.messages import Message
from lesionscore.scoring.results.result import Result

if TYPE_CHECKING:
    from lesionscore.scoring.results.scores import Verdict
    from lesionscore.study.planning import Plan
    from lesionscore.study.targets import Target


def paper(
    results: Results | Result, out: Place, *, metrics: Sequence[str] = (), lang: Language = "en"
) -> list[Path]:
    """Write the tables, the figures and the methods paragraph. Returns the files.

    `metrics` names columns of `cases.csv`, or metrics of `scores.json`. The first ranks the models.
    """
    from lesionscore.report.paper.writing import write_paper
    from lesionscore.study.manuscript import Manuscript

    say = Words(lang)
    named = named_results(results, by_folder=True)
    study = Manuscript.of(named, [metrics] if isinstance(metrics, str) else metrics)
    first = results[0] if isinstance(results, list | tuple) else results
    near = first if isinstance(first, str | Path) else Path()
    verdicts = {model: _registered(result, near) for model, result in named.items()}
    return write_paper(study, verdicts, Path(out), say)


def check_targets(result: Place | Result, targets: Sequence[str] = ()) -> "list[Verdict]":
    """Whether each target is met, not met or not tested; by default, each registered one.

    A target is written like `sensitivity>=0.8`. For non-inferiority it names another result and a
    margin, like `mean_dice>=team/model-0.03`.
    """
    from lesionscore.study import targets as accepting

    scored = read_result(result)
    near = Path() if isinstance(result, Result) else result
    if not targets:
        if verdicts := _registered(scored, near):
            return verdicts
        raise WrongUsage(
            Message("No target is registered for this result. Give one with --target.")
        )
    parsed = [_known(text, scored) for text in ([targets] if isinstance(targets, str) else targets)]
    return accepting.check_targets(scored, parsed, lambda name: _rival(name, near))


def plan(pilot: Place | Result, target: str, *, power: float = 0.8) -> "Plan":
    """How many patients, like the pilot's, a study needs to meet a target with this chance."""
    from lesionscore.study import planning
    from lesionscore.study.targets import Tested

    piloted = read_result(pilot)
    parsed = _known(target, piloted)
    near = Path() if isinstance(pilot, Result) else pilot
    rival = _rival(parsed.rival, near) if parsed.rival else None
    if any(each and each.values.get(parsed.metric) is None for each in (piloted, rival)):
        raise WrongUsage(
            Message(
                "The pilot has no value for {metric}. Choose another metric.", metric=parsed.metric
            )
        )
    return planning.plan(Tested.of(parsed.metric, piloted, rival), parsed, power)


def _known(text: str, result: Result) -> "Target":
    from lesionscore.metrics.definition import LIMITS, UNLIMITED
    from lesionscore.study.targets import Target

    target = Target.parse(text)
    figures = result.summary.metrics
    target.refuse_unknown(
        {name: LIMITS.get(figure.unit, UNLIMITED) for name, figure in figures.items()}
    )
    return target


def _rival(name: str, near: Place) -> Result:
    """Another result, which may also be named by its folder beside this one."""
    beside = Path(near).parent / name
    return read_result(beside if beside.is_dir() and not Path(name).is_dir() else name)


def _registered(result: Result, near: Place) -> "list[Verdict]":
    if not (result.summary.provenance.versioned and (checkout := checkout_near(near))):
        return []
    from lesionscore.repository.operations.reports import verdicts_of

    return verdicts_of(checkout, result)
