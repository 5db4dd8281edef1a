"""`push`: gate a package or a submission, version it, make it current, and upload it."""

import hashlib
import logging
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lesionscore.errors import Failure, Rejected, WrongUsage, refusal
from lesionscore.execution import Runner
from lesionscore.formats.files import copy_files, file_sha256, folder_sha256, listing
from lesionscore.inputs.gates.opening import is_package
from lesionscore.inputs.gates.submission import submission_manifest
from lesionscore.inputs.manifests import NAME, PACKAGE_FILE, parse_name, read_fields
from lesionscore.inputs.options import PlainFiles
from lesionscore.messages import Message
from lesionscore.repository.alerts.delivering import deliver_alerts
from lesionscore.repository.intake.plain_files import in_our_format, manifest_defaults
from lesionscore.repository.intake.push_package import push_package
from lesionscore.repository.intake.push_submission import push_submission
from lesionscore.repository.intake.returning import keep_erased_out
from lesionscore.repository.intake.staging import Pushed, Sender, Staging
from lesionscore.repository.storage import own_edits
from lesionscore.repository.storage.entries import Rejection
from lesionscore.repository.storage.layout import CACHE
from lesionscore.repository.storage.ledger import BY_PUSH
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.scoring.results.scores import InputKind
from lesionscore.sources.importing import Imported
from lesionscore.sources.opening import opened_anyhow

log = logging.getLogger(__name__)


def push(
    checkout: Checkout,
    source: Path,
    *,
    reason: str | None = None,
    options: PlainFiles | None = None,
    sender: Sender | None = None,
    agrees_to_a_look: bool = True,
) -> Pushed:
    """Check a package or a submission, store it, and make it current.

    The `options` describe files that have no manifest. Unless the sender `agrees_to_a_look`, a
    test submission that passes its gates raises `UsesALook`.
    """
    if not source.exists():
        raise WrongUsage(
            Message(
                "There is no {source}. Give a package or a submission, as a folder or a zip.",
                source=source,
            )
        )
    options = options or PlainFiles()
    with checkout.locked():
        checkout.sync()
        copy = None
        defaults = manifest_defaults(options)
        has_versioned_name = bool(NAME.fullmatch(source.name.removesuffix(".zip")))
        is_a_package = has_versioned_name or options.get("reviewed", False)
        try:
            copied = _private_copy(checkout, source, options, sender)
            copy = copied.path
            is_a_package = is_package(copied.path)
            with (
                Runner(checkout.params.execution.workers, cache=checkout.root / CACHE) as runner,
                copied.pointing_to_source(),
            ):
                staging = Staging(
                    checkout,
                    copy,
                    runner,
                    reason,
                    sender,
                    agrees_to_a_look=agrees_to_a_look,
                    as_given=options.get("as_given", False),
                )
                _push_staged(staging, copied, defaults)
        except Rejected as rejected:
            kind: InputKind = "package" if is_a_package else "submission"
            _record_rejection(checkout, source, copy, rejected, kind, defaults, sender)
            raise _with_unpublished_named(checkout, rejected) from None
        finally:
            deliver_alerts(checkout)
        is_absent = copy.exists() and not (checkout.root / staging.pushed.path).exists()
        if is_absent and not checkout.is_trial:
            (checkout.root / staging.pushed.path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(copy, checkout.root / staging.pushed.path)
        return staging.pushed


def record_unsealed(checkout: Checkout, package: Path, rejected: Rejected, sender: Sender) -> None:
    """A package that was refused while it was sealed for a push counts as a rejected push."""
    with checkout.locked():
        checkout.sync()
        try:
            _record_rejection(checkout, package, package, rejected, "package", {}, sender)
        finally:
            deliver_alerts(checkout)


def _private_copy(
    checkout: Checkout, source: Path, options: PlainFiles, sender: Sender | None
) -> Imported:
    """What is gated is a copy in our format, so that it is exactly what gets stored."""
    with opened_anyhow(source, options, checkout.scratch()) as root:
        if checkout.root.is_relative_to(root):
            raise WrongUsage(
                Message("That is the repository itself. Give a package or a submission.")
            )
        imported = in_our_format(
            checkout,
            root,
            options,
            checkout.scratch(),
            codes_patients=bool(sender and sender.codes_patients),
        )
        if imported.path != root:
            return imported
        copy = checkout.scratch() / root.name
        copy.mkdir()
        copy_files(listing(root), copy)
        return Imported(copy)


def _push_staged(staging: Staging, copied: Imported, defaults: dict[str, str]) -> None:
    """Also a sender who has still to agree to a look hears how the files were read."""
    try:
        if is_package(staging.copy) and staging.team:
            cause = Message("a team may send only submissions")
            fix = Message("ask a manager to push it")
            raise refusal(staging.copy.name, cause, fix, code="policy")
        keep_erased_out(staging)
        if is_package(staging.copy):
            push_package(staging)
        else:
            push_submission(staging, defaults)
    finally:
        staging.pushed.notes = [*copied.notes, *staging.pushed.notes]
        staging.pushed.voiding = copied.in_source(staging.pushed.voiding)


def _with_unpublished_named(checkout: Checkout, rejected: Rejected) -> Rejected:
    """A rule file that the user can see is absent for the push, until it is published."""
    held = own_edits.held_edits(checkout.git)
    fix = Message("run `lesionscore settings publish` first")
    return Rejected(
        replace(problem, cause=Message("your edit of it is not published"), fix=fix)
        if problem.file in held and problem.code == "rule_mismatch"
        else problem
        for problem in rejected.problems
    )


def _record_rejection(
    checkout: Checkout,
    source: Path,
    copy: Path | None,
    rejected: Rejected,
    of: InputKind,
    defaults: dict[str, str],
    sender: Sender | None,
) -> None:
    """By its hash, and by the parts of its name that are ours. The rest may be a patient's."""
    entry = Rejection(
        track="unknown", of=of, sha256="", codes=rejected.codes, by=BY_PUSH, sender=checkout.actor
    )
    entry.upload = sender.upload if sender else ""
    track: object = defaults.get("track")
    if copy:
        entry.sha256 = folder_sha256(copy)
        with suppress(Rejected):
            if of == "package":
                track = read_fields(copy / PACKAGE_FILE).get("track")
                entry.name = str(replace(parse_name(copy.name), suffix=None))
            else:
                manifest = submission_manifest(copy, defaults, checkout.rulebook.site)
                track = manifest.track
                entry.team = manifest.team
                entry.name = f"{manifest.set}/{manifest.team}/{manifest.model}"
    elif source.is_file():
        entry.sha256 = file_sha256(source)
    else:
        entry.sha256 = hashlib.sha256(str(rejected).encode()).hexdigest()
    if sender and sender.team and entry.team != sender.team:
        entry.team = sender.team
        entry.name = ""
    if track in checkout.rulebook.names():
        entry.track = str(track)
    try:
        checkout.record(f"Record a rejected {of}", entry)
    except Failure as failure:
        log.warning(Message("The rejection could not be recorded. {failure}", failure=failure))
