"""The pages of uploads. The files themselves go through the API."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response

from lesionscore.api.hosting import MOST_FILES, ResultPlace
from lesionscore.messages import Message
from lesionscore.site import access, limits
from lesionscore.site.access import Caller, Host, OwnUpload
from lesionscore.site.pages import back_to, page

router = APIRouter(include_in_schema=False)
ROWS_SHOWN = 50
STATE_TITLES = {
    "receiving": Message("Not sent yet"),
    "waiting": Message("Waiting for the checks"),
    "checking": Message("Being checked"),
    "confirm": Message("Waiting for your answer"),
    "rejected": Message("Rejected"),
    "queued": Message("Queued"),
    "scoring": Message("Scoring"),
    "scored": Message("Scored"),
    "failed": Message("Failed"),
    "replaced": Message("Replaced by a later upload"),
}
MOVING = ("waiting", "checking", "queued", "scoring")


@router.get("/uploads")
def uploads_page(request: Request, account: Caller, hosting: Host) -> Response:
    """The form, and what became of earlier uploads."""
    visible = [each for each in hosting.uploads.find() if access.sees_upload(account, each)]
    return page(
        request,
        "uploads.html",
        uploads=visible[::-1][:ROWS_SHOWN],
        state_titles=STATE_TITLES,
        tracks=hosting.overview.track_names(with_labels=bool(account.team)),
        most={
            "size": f"{hosting.uploads.most_bytes / 1e9:g}",
            "files": f"{MOST_FILES:,}",
            "rate": limits.UPLOADS.amount,
        },
    )


@router.get("/uploads/{upload_id}")
def upload_page(request: Request, upload: OwnUpload, hosting: Host) -> Response:
    """The gates' answer, and then the score."""
    result_path = upload.result_path or ""
    scores = hosting.overview.scores.get(result_path) if upload.state == "scored" else None
    is_own = (
        scores is not None
        and scores.provenance.submission_sha256 == hosting.overview.hash_now(upload.sha256)
    )
    return page(
        request,
        "upload.html",
        upload=upload,
        state_titles=STATE_TITLES,
        is_moving=upload.state in MOVING,
        scores=scores if is_own else None,
        needs_threshold=scores
        and is_own
        and scores.has_lesions
        and not ResultPlace.at(result_path).board.is_test
        and scores.track in hosting.overview.registered,
    )


@router.post("/uploads/{upload_id}")
def confirm_upload(
    request: Request, upload: OwnUpload, hosting: Host, uses_look: Annotated[bool, Form()]
) -> Response:
    """Use up the look at the test set, or drop the upload."""
    if not uses_look:
        hosting.uploads.cancel(upload.id)
        return back_to(
            request,
            "/uploads",
            Message("Nothing was pushed, and no look at the test set has been used."),
        )
    hosting.uploads.send(upload.id, uses_look=True)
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
        "The rule chose {threshold}. Write that as `threshold` in the test submission.",
        threshold=choice.threshold,
    )
    return back_to(request, f"/uploads/{upload.id}", news)
