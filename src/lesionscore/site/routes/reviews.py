"""Label review: the queues, their workbooks, and the draft."""

import secrets
import shutil
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Form, Request, UploadFile
from fastapi.responses import Response

from lesionscore.api.reviews import (
    ACTION_TITLES,
    APPLIED,
    SOURCE_TITLES,
    Source,
    aspect_title,
    decision_on,
    finding_text,
    reason_of,
)
from lesionscore.errors import WrongUsage
from lesionscore.messages import Message
from lesionscore.site import access
from lesionscore.site.access import Caller, Host, OwnQueue
from lesionscore.site.pages import (
    asking_first,
    back_to,
    download,
    language_of,
    page,
    saved_as,
    words_of,
)
from lesionscore.site.routes.reading_room import address_of, cases_of

router = APIRouter(prefix="/queues", include_in_schema=False)
Names = Annotated[list[str], Form(alias="reviewer", default_factory=list)]
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def _reviewers(hosting: Host) -> list[str]:
    return [
        each.name for each in hosting.accounts.all() if each.role == "reviewer" and each.is_open
    ]


@router.get("")
def queues_page(request: Request, account: Caller, hosting: Host) -> Response:
    """A reviewer's own queues, or all of them."""
    visible = [each for each in hosting.reviews.all() if access.sees_queue(account, each)]
    is_manager = access.may(account, "new_queue")
    return page(
        request,
        "queues.html",
        reviews=[(review, hosting.reviews.is_open(review)) for review in visible],
        sets=hosting.reviews.sets() if is_manager else [],
        reviewers=_reviewers(hosting) if is_manager else [],
        source_titles=SOURCE_TITLES,
    )


@router.post("")
def new_queue(
    request: Request,
    hosting: Host,
    board: Annotated[str, Form()],
    source: Annotated[Source, Form()],
    reviewers: Names,
    most: Annotated[int, Form(ge=1, le=2000)] = 50,
) -> Response:
    """Make a queue on a set's current labels."""
    if not reviewers:
        raise WrongUsage(Message("A queue needs at least one reviewer."))
    track, _, set_name = board.partition("/")
    review = hosting.reviews.new(
        track, set_name=set_name, source=source, reviewers=reviewers, most=most
    )
    return back_to(request, f"/queues/{review.queue.id}")


@router.get("/{queue}")
def queue_page(request: Request, review: OwnQueue, account: Caller, hosting: Host) -> Response:
    """A reviewer gets their own answers. A manager gets all, and the changes that they make."""
    reviews, say = hosting.reviews, words_of(request)
    shown = partial(
        page,
        request,
        review=review,
        queue=review.queue,
        is_open=reviews.is_open(review),
        cases=cases_of(review, account),
        to_draw=[item for item in review.items if reviews.has_to_be_drawn(review, item)],
        unused=request.app.state.shown_once.pop(request.session.pop("unused", ""), []),
        address_of=address_of,
        finding_text=partial(finding_text, track=reviews.track(review), say=say),
    )
    if not access.may(account, "push_draft"):
        return shown("own_queue.html")
    changes = reviews.changes(review)
    return shown(
        "queue.html",
        changes=changes,
        can_push=any(change.action in APPLIED for change in changes),
        reviewers=dict.fromkeys([*review.queue.reviewers, *_reviewers(hosting)]),
        with_accounts=_reviewers(hosting),
        decision_on=decision_on,
        reader_name=partial(reviews.reader_name, review),
        aspect_title=partial(aspect_title, say=say),
        source_titles=SOURCE_TITLES,
        action_titles=ACTION_TITLES,
    )


@router.post("/{queue}/reviewers")
def assign_reviewers(
    request: Request, review: OwnQueue, hosting: Host, reviewers: Names
) -> Response:
    """Say who reviews the queue."""
    hosting.reviews.assign(review.queue.id, reviewers)
    news = Message("The reviewers are saved. All answers and decisions stay.")
    return back_to(request, f"/queues/{review.queue.id}", news)


@router.post("/{queue}/delete")
def delete_queue(
    request: Request, review: OwnQueue, hosting: Host, sure: Annotated[str, Form()] = ""
) -> Response:
    """It asks first."""
    if not sure:
        count = sum(len(item.standing) for item in review.items)
        effect = Message(
            "Its {count} answers are deleted, and that cannot be undone. Label versions that were "
            "published stay as they are.",
            count=count,
        )
        question = Message("Queue {number}", number=review.queue.id)
        return asking_first(request, question, [effect], Message("Delete the queue"))
    hosting.reviews.delete(review.queue.id)
    return back_to(request, "/queues", Message("The queue is deleted."))


@router.get("/{queue}/workbook")
def export_workbook(
    request: Request, review: OwnQueue, account: Caller, hosting: Host, reviewer: str = ""
) -> Response:
    """The items that still need a reviewer."""
    queue = review.queue.id
    name = access.reviewer_for(account, reviewer)
    return Response(
        hosting.reviews.workbook(queue, name, lang=language_of(request)),
        media_type=XLSX,
        headers={"Content-Disposition": f'attachment; filename="queue-{queue}.xlsx"'},
    )


@router.post("/{queue}/workbook")
def import_workbook(
    request: Request,
    review: OwnQueue,
    account: Caller,
    hosting: Host,
    file: UploadFile,
    reviewer: Annotated[str, Form()] = "",
) -> Response:
    """Keep the answers of a workbook that came back."""
    queue = review.queue.id
    name = access.reviewer_for(account, reviewer)
    if not (file.filename or "").lower().endswith(".xlsx"):
        raise WrongUsage(Message("Choose the workbook, saved as .xlsx."))
    unused: list[str] = []
    with hosting.scratch() as scratch:
        count = hosting.reviews.read_workbook(queue, name, saved_as(file, scratch), unused.append)
    # They may quote a row, so they wait in memory and not in the cookie.
    request.session["unused"] = key = secrets.token_urlsafe()
    request.app.state.shown_once[key] = unused
    return back_to(
        request, f"/queues/{queue}", Message("New answers in the workbook: {count}.", count=count)
    )


@router.get("/{queue}/draft")
def download_draft(review: OwnQueue, hosting: Host) -> Response:
    """The next label version as a zip, for what a manager has to finish by hand."""

    def write(scratch: Path) -> Path:
        folder, _ = hosting.reviews.draft(review.queue.id, scratch)
        return Path(shutil.make_archive(str(folder), "zip", folder.parent, folder.name))

    return download(hosting, write)


@router.post("/{queue}/draft")
def push_draft(
    request: Request,
    review: OwnQueue,
    account: Caller,
    hosting: Host,
    sure: Annotated[str, Form()] = "",
) -> Response:
    """Seal the next label version, and push it. It asks first."""
    if not sure:
        effect = Message(
            "These are validation labels. Every team will be able to download them, and that "
            "cannot be taken back."
        )
        if review.queue.package.set.startswith("test"):
            effect = Message(
                "These are test labels. If a model was scored on them, every report will show the "
                "change as a departure."
            )
        question = Message("Queue {number}", number=review.queue.id)
        return asking_first(
            request,
            question,
            [reason_of(review.queue, hosting.reviews.changes(review)), effect],
            Message("Publish the next version"),
        )
    upload = hosting.push_draft(account, review.queue.id, words_of(request))
    return back_to(request, f"/uploads/{upload.id}")
