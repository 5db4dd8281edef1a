"""An upload's push, as a trial or in earnest, and what its record then says."""

import logging
import re
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from lesionscore.errors import Failure, Frozen, Rejected, Unreadable, describe
from lesionscore.execution import Runner
from lesionscore.hosting.questions import CASE_COLUMN, COLUMN, NOT_USED, answered
from lesionscore.hosting.upload_files import files_of
from lesionscore.hosting.upload_record import Upload, about_place, without_ids
from lesionscore.hosting.uploads import Uploads
from lesionscore.inputs.gates.opening import is_package
from lesionscore.inputs.gates.package import seal_package
from lesionscore.messages import Message, with_changed_facts
from lesionscore.repository.intake.push import push, record_unsealed
from lesionscore.repository.intake.staging import Overtaken, Pushed, Sender
from lesionscore.repository.storage.erased_cases import ErasedCases
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.sources.opening import opened_anyhow

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 3
MOST_PROBLEMS = 500
RETRY_SECONDS = 30
PUT_OFF = Message(
    "The server has a fault, perhaps with its storage. It keeps the upload, and tries again."
)
SERVER_FAULT = Message(
    "The server could not check it. It keeps the upload, and a manager can try again."
)
MADE_FOR_THE_SENDER = re.compile(
    r"(submission|package)\.yaml|(cases|lesions)(\.csv)?|(masks|structures|lesion_masks)/.*"
)
SHOWN_AS_ANSWERS = (
    "Columns: {renamings}",
    "From {path}: {columns}.",
    "It is sealed.",
    "{name}: kept as they are: {unmapped}",
)
# Each says something of the upload. Any other error is a fault of the server's.
VERDICTS = (Rejected, Frozen, Unreadable, Overtaken)


def push_upload(checkout: Checkout, uploads: Uploads, upload: Upload, scratch: Path) -> Pushed:
    """Raises what `push` raises."""
    if upload.attempts >= MOST_ATTEMPTS:
        raise MemoryError
    sent = upload.options
    sender = Sender(
        upload.sender.team,
        sent.drafted_from,
        uploads.places_taken_since(upload),
        upload.id,
        vouches=not sent.preview or bool(upload.answers.get("vouch")),
        codes_patients=upload.codes_patients,
    )
    reason = upload.answers.get("reason") or sent.reason
    if upload.answers.get("vouch") and not reason:
        reason = Message("The cases that seem to be in both splits are other patients.")
    with ExitStack() as files:
        source, options = files.enter_context(files_of(uploads, upload, scratch))
        if sent.seal or upload.answers.get("seal"):
            source = files.enter_context(opened_anyhow(source, options, scratch))
            if is_package(source):
                runner = files.enter_context(Runner(cache=scratch / "cache"))
                try:
                    seal_package(source, runner, checkout.rulebook)
                except Rejected as rejected:
                    record_unsealed(checkout, source, rejected, sender)
                    raise
        return push(
            checkout,
            source,
            reason=reason,
            options=options,
            sender=sender,
            agrees_to_a_look=upload.is_confirmed or checkout.is_trial,
        )


def without_erased(checkout: Checkout, error: Exception) -> Exception:
    """An error that the site may keep."""
    if not isinstance(error, Rejected):
        return error
    texts = (text for each in error.problems for text in (each.file, each.cause))
    words = {word for text in texts for word in re.findall(r"[\w-]+", text)}
    words.update(each.case for each in error.problems)
    try:
        return Rejected(without_ids(error.problems, ErasedCases(checkout).among(words, None)))
    except (Failure, OSError) as fault:
        return fault


def clear_verdict(upload: Upload) -> None:
    """Before a new one is noted."""
    upload.problems = []
    upload.notes = []
    upload.look = None
    upload.about_look = []
    upload.message = upload.server_fault = ""


def note_reading(upload: Upload, pushed: Pushed) -> None:
    """What the gates have found, whether or not it is stored."""
    upload.title = pushed.title
    upload.read_as = about_place(pushed.place or pushed.result_path or "")
    upload.result_path = pushed.result_path
    upload.sha256 = pushed.sha256
    upload.problems = pushed.voiding[:MOST_PROBLEMS]
    upload.notes = pushed.notes[:MOST_PROBLEMS]
    if names := ", ".join(pushed.left_out[:20]):
        upload.notes.append(
            Message(
                "These files are not part of the format, and were not stored: {names}", names=names
            )
        )
    if pushed.look:
        upload.look = pushed.look.number
        upload.about_look = pushed.look.sentences


def put_in_own_words(upload: Upload) -> None:
    """Whoever has answered questions knows their own files and headers, and not ours."""
    if not upload.kind:
        return
    roles = answered(upload.answers, CASE_COLUMN) | answered(upload.answers, COLUMN)
    headers = {role: header for header, of_header in roles.items() for role in of_header.split()}
    headers.pop(NOT_USED, None)
    problems = (
        replace(
            each,
            file=upload.name if MADE_FOR_THE_SENDER.fullmatch(each.file) else each.file,
            cause=with_changed_facts(
                each.cause, lambda fact: ", ".join(headers.get(it, it) for it in fact.split(", "))
            ),
        )
        for each in upload.problems
    )
    upload.problems = list(dict.fromkeys(problems))
    upload.notes = [
        note for note in upload.notes if getattr(note, "template", "") not in SHOWN_AS_ANSWERS
    ]


def note_error(upload: Upload, error: Exception) -> None:
    """Only a verdict of the gates deletes the files. After a fault of the server's, they stay."""
    if not isinstance(error, VERDICTS):
        _note_server_fault(upload, error)
        return
    upload.state = "replaced" if isinstance(error, Overtaken) else "rejected"
    upload.exit_status = error.exit_status
    if isinstance(error, Rejected):
        upload.problems = error.problems[:MOST_PROBLEMS]
    else:
        upload.message = str(error)


def _note_server_fault(upload: Upload, error: Exception) -> None:
    """What a manager can mend is tried again by itself. What the file may have caused is not."""
    upload.server_fault = describe(error) or type(error).__name__
    if isinstance(error, Failure | OSError):
        upload.state = "waiting"
        upload.retry_at = time.time() + RETRY_SECONDS
        upload.message = PUT_OFF
        return
    upload.state = "failed"
    upload.exit_status = 1
    upload.message = SERVER_FAULT
    if isinstance(error, MemoryError):
        upload.server_fault = Message(
            "Checking it stopped the server's worker, most likely for want of memory."
        )
    log.warning(
        Message(
            "The upload {upload} failed with {name}.", upload=upload.id, name=type(error).__name__
        )
    )


def log_state(upload: Upload) -> None:
    """Nothing that a sender has typed goes to the log."""
    log.info(
        Message(
            "The upload {upload} of {sender}: {state}.",
            upload=upload.id,
            sender=upload.sender.name,
            state=upload.state,
        )
    )
