"""The verdicts on a track's registered targets."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from lesionscore.repository.storage.entries import Registration
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.scoring.results.scores import Verdict

if TYPE_CHECKING:
    from lesionscore.scoring.results.result import Result


def has_targets(ledger: Ledger, track: str) -> bool:
    """Whether any registration of a track has named a target."""
    return any(entry.targets for entry in ledger.find(Registration, track=track))


def rivals_in(registrations: list[Registration]) -> list[str]:
    """The team and model of each result that some target is held against."""
    if not (targets := {target for entry in registrations for target in entry.targets}):
        return []
    from lesionscore.study.targets import Target

    return sorted({rival for target in targets if (rival := Target.parse(target).rival)})


def registered_verdicts(
    ledger: Ledger, result: "Result", result_on_same_set: "Callable[[str], Result | None]"
) -> list[Verdict]:
    """On a test set, the targets from before the model's first run stand.

    `result_on_same_set` finds a rival by its team and model.
    """
    from lesionscore.study.targets import Target, check_targets

    scores = result.summary
    source = result.summary.provenance
    if scores.release:
        return scores.release.verdicts

    def rival(model: str) -> "Result | None":
        return None if model == f"{source.team}/{source.model}" else result_on_same_set(model)

    registrations = ledger.find(Registration, track=scores.track)
    runs = ledger.looks(track=scores.track, set=source.set, team=source.team, model=source.model)
    in_time = [entry for entry in registrations if not runs or entry.id < runs[0].id]
    fixed, latest = (each[-1].targets if each else () for each in (in_time, registrations))
    verdicts = check_targets(result, [*map(Target.parse, dict.fromkeys(fixed + latest))], rival)
    for verdict in verdicts:
        verdict.is_late = verdict.target not in fixed
    return verdicts
