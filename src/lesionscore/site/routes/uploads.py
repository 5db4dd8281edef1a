"""The pages of uploads. The files themselves go through the API."""

from typing import Annotated, Literal

import msgspec
from fastapi import APIRouter, Form, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response

from lesionscore.api.hosting import MOST_FILES, ON_ITS_WAY, ResultPlace, Upload
from lesionscore.api.pages import WITHIN_THE_LIMIT, hit_rule
from lesionscore.errors import NotFound
from lesionscore.messages import Message
from lesionscore.site import access, limits, question_words
from lesionscore.site.access import Caller, Host, OwnUpload
from lesionscore.site.pages import back_to, page, words_of

router = APIRouter(include_in_schema=False)
ROWS_SHOWN = 50
STATE_TITLES = {
    "receiving": Message("Not sent yet"),
    "waiting": Message("Waiting for the checks"),
    "checking": Message("Being checked"),
    "unclear": Message("Waiting for your answer"),
    "confirm": Message("Ready, and waiting for you"),
    "rejected": Message("Rejected"),
    "queued": Message("Queued"),
    "scoring": Message("Scoring"),
    "scored": Message("Scored"),
    "failed": Message("Failed"),
    "replaced": Message("Replaced by a later upload"),
    "cancelled": Message("Cancelled"),
    "kept": Message("Kept"),
}


def state_title(upload: Upload) -> str:
    """Labels are published, where a model is scored."""
    if upload.state in ("waiting", "checking") and upload.has_passed:
        return Message("Waiting to be stored")
    if upload.state == "scored" and not upload.result_path:
        return Message("Published")
    return STATE_TITLES[upload.state]


@router.get("/uploads")
def uploads_page(
    request: Request,
    account: Caller,
    hosting: Host,
    what: Literal["predictions", "labels", "images"] | None = None,
    track: str = "",
    set_name: Annotated[str, Query(alias="set")] = "",
    model: str = "",
) -> Response:
    """The form, and what became of earlier uploads."""
    overview = hosting.overview
    visible = [each for each in hosting.uploads.find() if access.sees_upload(account, each)]
    if account.team:
        what = "predictions"
    what = what or ("predictions" if overview.sets else "labels")
    say = words_of(request)
    tracks = overview.every_track if what != "predictions" else {}
    return page(
        request,
        "uploads.html",
        what=what,
        chosen={"track": track, "set": set_name, "model": model},
        sets=list(overview.sets.values()),
        tracks={name: hit_rule(each.rules, say) for name, each in tracks.items()},
        teams=[] if account.team else hosting.accounts.teams(),
        models=sorted({each.about.model for each in visible if each.place and each.about.model}),
        uploads=visible[::-1][:ROWS_SHOWN],
        fate_of=overview.fate_of,
        state_title=state_title,
        most={
            "size": f"{hosting.uploads.most_bytes / 1e9:g}",
            "files": f"{MOST_FILES:,}",
            "rate": limits.UPLOADS.amount,
        },
    )


@router.get("/uploads/{upload_id}")
def upload_page(request: Request, upload: OwnUpload, hosting: Host) -> Response:
    """Its questions, what was read, the gates' answer, and then the score."""
    overview = hosting.overview
    about = upload.about
    labelled = overview.sets.get((about.track, about.set))
    track = labelled.track if labelled else overview.every_track.get(about.track)
    fate = overview.fate_of(upload) if upload.exit_status == 0 and upload.sha256 else None
    is_asking = upload.state in ("unclear", "confirm", "rejected")
    groups = question_words.grouped(upload, track.rules if track else None, words_of(request))
    return page(
        request,
        "upload.html",
        upload=upload,
        about=about,
        labelled=labelled,
        fate=fate,
        state_title=state_title,
        is_moving=upload.state in ON_ITS_WAY,
        preview=hosting.preview_of(upload) if upload.state == "confirm" else None,
        groups=groups if is_asking else {},
        other_settings=question_words.OTHER_SETTINGS,
        within_the_limit=WITHIN_THE_LIMIT,
    )


@router.get("/uploads/{upload_id}/picture")
def upload_picture(upload: OwnUpload, hosting: Host) -> Response:
    """The few cases that its preview draws."""
    preview = hosting.preview_of(upload)
    if not (preview and preview.drawing):
        raise NotFound(Message("There is no such page."))
    return Response(
        msgspec.json.encode(preview.drawing, enc_hook=str.__str__), media_type="application/json"
    )


@router.post("/uploads/{upload_id}/answers")
async def answer_questions(
    request: Request, upload: OwnUpload, account: Caller, hosting: Host
) -> Response:
    """Have it read again. Each field is named after its question."""
    answers = {name: str(value) for name, value in (await request.form()).items()}
    request.app.state.limiter.reading(account.name)
    await run_in_threadpool(hosting.uploads.answer, upload.id, answers)
    return back_to(request, f"/uploads/{upload.id}")


@router.post("/uploads/{upload_id}")
def confirm_upload(
    request: Request, upload: OwnUpload, hosting: Host, seen: Annotated[int, Form()]
) -> Response:
    """Store what its page has shown. `seen` tells which reading that was."""
    if upload.state == "confirm" and seen == upload.sent_ns:
        hosting.uploads.send(upload.id, uses_look=upload.look is not None)
    return back_to(request, f"/uploads/{upload.id}")


@router.post("/uploads/{upload_id}/cancel")
def drop_upload(request: Request, upload: OwnUpload, hosting: Host) -> Response:
    """Delete its files, unless it is stored."""
    if upload.state != "cancelled":
        hosting.uploads.cancel(upload.id)
    return back_to(request, f"/uploads/{upload.id}")


@router.post("/uploads/{upload_id}/again")
def try_upload_again(request: Request, upload: OwnUpload, hosting: Host) -> Response:
    """Check again an upload that the server failed on."""
    hosting.uploads.try_again(upload.id)
    return back_to(request, f"/uploads/{upload.id}")


@router.post("/uploads/{upload_id}/threshold")
def choose_threshold(
    request: Request, upload: OwnUpload, account: Caller, hosting: Host
) -> Response:
    """Choose and record the model's threshold, as a registered track asks before a test run."""
    choice = hosting.choose_threshold(account, ResultPlace.at(upload.result_path or ""))
    news = Message(
        "The rule chose {threshold}. This model's upload to a test set must have that threshold.",
        threshold=choice.threshold,
    )
    return back_to(request, f"/uploads/{upload.id}", news)
