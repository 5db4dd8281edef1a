"""Plain files on their way into a repository, which knows some of what they do not say."""

from pathlib import Path

from lesionscore.errors import Unreadable, Unusable, WrongUsage, refusal
from lesionscore.inputs.manifests import is_test, parse_name
from lesionscore.inputs.options import PlainFiles, stated
from lesionscore.messages import Message
from lesionscore.repository.intake.patient_codes import code_patients
from lesionscore.repository.storage import membership
from lesionscore.repository.storage.entries import Registration
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.rules.fixed_thresholds import FixedThresholds
from lesionscore.sources.drafting import given_at
from lesionscore.sources.importing import Imported
from lesionscore.sources.opening import converted, is_plain, refuse_reading_options


def in_our_format(
    checkout: Checkout, root: Path, options: PlainFiles, scratch: Path, *, codes_patients: bool
) -> Imported:
    """A package or a submission as it is, or one that is made of plain files under `scratch`."""
    try:
        imported = _in_our_format(checkout, root, options, scratch)
    except (WrongUsage, Unusable) as error:
        raise Unreadable(str(error)) from None
    if codes_patients and imported.path != root and not options.get("model"):
        code_patients(checkout.root, imported.path)
    return imported


def _in_our_format(checkout: Checkout, root: Path, options: PlainFiles, scratch: Path) -> Imported:
    rulebook = checkout.rulebook
    if not is_plain(root, options, rulebook):
        refuse_reading_options(root, options)
        return Imported(root)
    if options.get("reviewed") and not (options.get("model") or options.get("set_name")):
        cause = Message("nothing says whether these are test labels, which teams must not see")
        raise refusal(
            root.name, cause, Message("give --set validation or --set test"), code="policy"
        )

    known = PlainFiles()
    package = None
    if track := options.get("track"):
        set_name = options.get("set_name") or "validation"
        if current := checkout.params.package(rulebook.named(track), set_name):
            known["version"] = parse_name(current.name).rules
            if options.get("model") and not is_test(set_name):
                package = checkout.root / current.path
        if options.get("model") and not given_at(root, options).source.binarises:
            known |= _fixed_thresholds(checkout, rulebook.named(track), options)
    if options.get("model") and len(teams := membership.own_teams(checkout)) == 1:
        known["team"] = teams[0]
    return converted(root, known | options, rulebook, scratch, package)


def _fixed_thresholds(checkout: Checkout, track: str, options: PlainFiles) -> PlainFiles:
    """A vendor's own table gets the threshold that was registered, unless its sender states one."""
    registered = checkout.ledger.last(Registration, track=track)
    fixed = registered and FixedThresholds.of_rule(registered.threshold_rule)
    if not fixed or options.keys() & {"threshold", "thresholds"}:
        return PlainFiles()
    of_findings = {name: repr(value) for name, value in fixed.of_findings.items()}
    return stated({"threshold": fixed.general, "thresholds": of_findings})


def manifest_defaults(options: PlainFiles) -> dict[str, str]:
    """What stands in for the `submission.yaml` that a track's layout lacks."""
    entries = {
        "track": options.get("track"),
        "team": options.get("team"),
        "model": options.get("model"),
        "set": options.get("set_name"),
    }
    return {key: value for key, value in entries.items() if value}
