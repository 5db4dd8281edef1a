"""Preregistration: what was fixed before the test set was seen, and every departure from it."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lesionscore.errors import Unusable, WrongUsage
from lesionscore.inputs.manifests import is_test, parse_name
from lesionscore.messages import Message
from lesionscore.report.context import Departure
from lesionscore.repository.storage.entries import (
    PackagePushed,
    Registration,
    ScoreRecorded,
    ThresholdChosen,
)
from lesionscore.repository.storage.git import Changes
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.storage.places import ResultPlace
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.rules.fixed_thresholds import FixedThresholds
from lesionscore.rules.model import Rules
from lesionscore.scoring.results.scores import Scores

if TYPE_CHECKING:
    from lesionscore.study.targets import Target


def register(
    checkout: Checkout,
    track: str,
    version: str,
    guideline: str,
    test_freeze: date,
    threshold_rule: str,
    targets: "Sequence[Target]",
    reason: str | None,
    baseline: str | None = None,
) -> Registration:
    """Record a track's registration. A later one replaces it, and needs a `reason`."""

    def plan() -> tuple[Changes, str]:
        ledger = checkout.ledger
        scorer = checkout.rulebook.track(track, version)
        rules = scorer.rules
        limits = {each.name: each.limits for each in scorer.definitions()}
        for target in targets:
            target.refuse_unknown(limits | scorer.regions.limits_of_any_label(target.metric))
            if target.rival and target.rival.count("/") != 1:
                raise WrongUsage(
                    Message(
                        "Name the other model with its team, as in team/{rival}.",
                        rival=target.rival,
                    )
                )
        _refuse_unfit_threshold(rules, FixedThresholds.of_rule(threshold_rule))
        entry = Registration(
            track=track,
            rules=version,
            rules_sha256=rules.sha256,
            penalties={f"{edge.start} → {edge.end}": edge.miss for edge in rules.graph},
            primary=rules.filled(rules.checklist["primary"]),
            nulls=rules.filled(rules.checklist["nulls"]),
            guideline=guideline,
            test_freeze=test_freeze.isoformat(),
            threshold_rule=threshold_rule,
            reason=reason,
            targets=tuple(map(str, targets)),
            baseline=baseline,
        )
        unstamped = {"id": "", "time": "", "actor": "", "format": entry.format}
        earlier = ledger.last(Registration, track=track)
        if earlier and replace(earlier, **unstamped, reason=reason) == entry:
            return {}, ""
        if earlier and not reason:
            raise WrongUsage(
                Message(
                    "{track} was registered on {time}. An amendment needs --reason, and the "
                    "report will show it.",
                    track=track,
                    time=earlier.time,
                )
            )
        return ledger.appended(entry), f"Register {track}"

    with checkout.locked():
        checkout.publish(plan)
    return checkout.ledger.find(Registration, track=track)[-1]


def _refuse_unfit_threshold(rules: Rules, fixed: FixedThresholds | None) -> None:
    if fixed is None:
        return
    from lesionscore.inputs.tables.finding_cells import threshold_fault
    from lesionscore.tracks.lesions import LesionTrack
    from lesionscore.tracks.registry import track_for

    for fault in filter(
        None, (threshold_fault(rules.findings, name) for name in fixed.of_findings)
    ):
        raise WrongUsage(str(Unusable(*fault)))
    if not rules.findings and not isinstance(track_for(rules), LesionTrack):
        raise WrongUsage(Message("The {track} track has no threshold.", track=rules.track))
    if not rules.findings and not 0 <= (fixed.general or 0) <= 1:
        raise WrongUsage(Message("For lesions with confidences, --threshold is one from 0 to 1."))


def departures(ledger: Ledger, scores: Scores) -> list[Departure]:
    """Each way in which a result departs from its track's registration."""
    source = scores.provenance
    registrations = ledger.find(Registration, track=scores.track)
    if not source.versioned:
        return []
    changed = list(_changed_test_labels(ledger, scores))
    if not registrations:
        return changed
    registered = registrations[-1]
    differences = [
        Departure("amended", {"time": entry.time, "reason": entry.reason})
        for entry in registrations[1:]
    ]
    if source.rules_sha256 != registered.rules_sha256:
        differences.append(
            Departure("rules", {"used": source.rules, "registered": registered.rules})
        )
    if source.guideline != registered.guideline:
        differences.append(
            Departure("guideline", {"used": source.guideline, "registered": registered.guideline})
        )
    fixed = FixedThresholds.of_rule(registered.threshold_rule)
    if fixed and not fixed.are_kept(source.threshold, source.thresholds or {}):
        differences.append(Departure("fixed_threshold", {"rule": registered.threshold_rule}))
    if is_test(source.set or ""):
        differences += _on_a_test_set(ledger, scores, registrations)
    return differences + changed


def _changed_test_labels(ledger: Ledger, scores: Scores) -> Iterator[Departure]:
    """Labels that follow a look at the models' errors favour those models, registered or not."""
    source = scores.provenance
    pushed = ledger.find(PackagePushed, set=source.set, name=source.package)
    if (
        pushed
        and is_test(source.set or "")
        and any(
            entry.id < pushed[0].id
            and ResultPlace.at(entry.result_path).board.set == source.set
            and parse_name(entry.package or pushed[0].name).labels != source.labels
            for entry in ledger.find(ScoreRecorded, track=scores.track)
        )
    ):
        yield Departure("changed_labels", {"time": pushed[0].time})


def _on_a_test_set(
    ledger: Ledger, scores: Scores, registrations: list[Registration]
) -> Iterator[Departure]:
    source = scores.provenance
    registered = registrations[-1]
    pushed = ledger.find(PackagePushed, set=source.set, name=source.package)
    if pushed and pushed[0].time[:10] > registered.test_freeze:
        yield Departure("late_package", {"time": pushed[0].time, "freeze": registered.test_freeze})
    model = {"track": scores.track, "team": source.team, "model": source.model}
    runs = ledger.looks(**model, set=source.set)
    if runs and runs[0].id < registrations[0].id:
        yield Departure("early_run", {"time": runs[0].time})

    # A choice that was made after the model's first look at the test set does not count.
    choices = ledger.find(ThresholdChosen, **model, rule=registered.threshold_rule)
    in_time = [choice.threshold for choice in choices if not runs or choice.id < runs[0].id]
    chosen = in_time[-1] if in_time else None
    is_chosen = scores.has_lesions and not FixedThresholds.of_rule(registered.threshold_rule)
    if is_chosen and (chosen is None or chosen != source.threshold):
        yield Departure(
            "threshold",
            {"used": source.threshold, "chosen": chosen, "rule": registered.threshold_rule},
        )
