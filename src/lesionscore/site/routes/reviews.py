"""Label review: the queues, one item over its image, workbooks, and the draft."""

import re
import shutil
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Form, Request, UploadFile
from fastapi.responses import FileResponse, JSONResponse, Response
from pydantic import BaseModel
from starlette.background import BackgroundTask

from lesionscore.api.pages import class_title
from lesionscore.api.reviews import (
    ACTION_TITLES,
    SOURCE_TITLES,
    VERDICT_TITLES,
    Review,
    Source,
    answers,
    value_title,
)
from lesionscore.api.types import Rules
from lesionscore.errors import Unusable, WrongUsage
from lesionscore.language import Words
from lesionscore.messages import Message
from lesionscore.site import access
from lesionscore.site.access import Caller, Host, OwnQueue
from lesionscore.site.pages import back_to, language_of, page

router = APIRouter(prefix="/queues", include_in_schema=False)
Names = Annotated[list[str], Form(alias="reviewer")]
TITLES = {
    "verdict_titles": VERDICT_TITLES,
    "source_titles": SOURCE_TITLES,
    "action_titles": ACTION_TITLES,
}
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class Typed(BaseModel):
    """The fields of an answer, as the reviewer left them."""

    answer: str = ""
    attribute: str = ""
    value: str = ""
    diameter: str = ""
    x: str = ""
    y: str = ""
    z: str = ""
    comment: str = ""


def _reviewers(hosting: Host) -> list[str]:
    return [
        each.name for each in hosting.accounts.all() if each.role == "reviewer" and each.is_open
    ]


def _value_title(rules: Rules, say: Words, attribute: str, value: str) -> str:
    field = rules.attributes.get(attribute)
    if not (field and field.classes):
        return value_title(rules, value, say)
    return say.listed(class_title(rules, attribute, part, say) for part in value.split(";"))


def _queue_page(
    request: Request,
    template: str,
    hosting: Host,
    review: Review,
    status: int = 200,
    **parts: object,
) -> Response:
    rules = hosting.reviews.track(review).rules
    say = Words(language_of(request))
    return page(
        request,
        template,
        status,
        review=review,
        queue=review.queue,
        is_open=hosting.reviews.is_open(review),
        value_title=partial(_value_title, rules, say),
        **TITLES,
        **parts,
    )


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
        **TITLES,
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
    track, _, set_name = board.partition("/")
    review = hosting.reviews.new(
        track, set_name=set_name, source=source, reviewers=reviewers, most=most
    )
    return back_to(request, f"/queues/{review.queue.id}")


@router.get("/{queue}")
def queue_page(request: Request, review: OwnQueue, account: Caller, hosting: Host) -> Response:
    """A reviewer gets their own answers. A manager gets all, and the changes that they make."""
    if not access.may(account, "push_draft"):
        return _queue_page(request, "own_queue.html", hosting, review)
    names = dict.fromkeys([*review.queue.reviewers, *_reviewers(hosting)])
    return _queue_page(
        request,
        "queue.html",
        hosting,
        review,
        changes=hosting.reviews.changes(review),
        undecided=hosting.reviews.undecided(review),
        reviewers=names,
        with_accounts=_reviewers(hosting),
    )


@router.post("/{queue}/reviewers")
def assign_reviewers(
    request: Request, review: OwnQueue, hosting: Host, reviewers: Names
) -> Response:
    """Say who reviews the queue."""
    hosting.reviews.assign(review.queue.id, reviewers)
    return back_to(request, f"/queues/{review.queue.id}", Message("The reviewers are saved."))


def _item_page(
    request: Request, hosting: Host, review: Review, number: int, typed: Typed, fault: str = ""
) -> Response:
    track = hosting.reviews.track(review)
    item = review.item(number)
    attributes = answers.changeable(track.rules)
    return _queue_page(
        request,
        "item.html",
        hosting,
        review,
        400 if fault else 200,
        item=item,
        typed=typed,
        fault=fault,
        verdicts=answers.verdicts_for(item),
        attributes=attributes,
        class_attribute=track.class_attribute,
        needs_diameter=answers.needs_diameter(track, item),
        unit=track.units,
        axes="xyz"[: track.dimensions],
    )


@router.get("/{queue}/items/{number}")
def item_page(
    request: Request, review: OwnQueue, number: int, account: Caller, hosting: Host
) -> Response:
    """One item, with the caller's own earlier answer."""
    typed = Typed()
    if earlier := review.answer_of(account.name, review.item(number)):
        cells = dict(zip("xyz", earlier.place or (), strict=False)) | {"diameter": earlier.diameter}
        typed = Typed(
            answer=earlier.verdict,
            attribute=earlier.attribute or "",
            value=earlier.value or "",
            comment=earlier.comment,
            **{name: f"{value:g}" for name, value in cells.items() if value is not None},
        )
    return _item_page(request, hosting, review, number, typed)


@router.get("/{queue}/items/{number}/picture")
def item_picture(request: Request, review: OwnQueue, number: int, hosting: Host) -> Response:
    """What the viewer draws. It is fetched apart, since an image takes a moment to read."""
    listing, images = hosting.reviews.picture(review, review.item(number))
    problems = images.problems.values() if images else ()
    return JSONResponse(
        {
            "list": listing.for_page({}),
            "images": list(images.blocks.items()) if images else [],
            "problems": list(map(Words(language_of(request)).message, problems)),
        }
    )


@router.post("/{queue}/items/{number}")
def answer_item(
    request: Request,
    review: OwnQueue,
    number: int,
    account: Caller,
    hosting: Host,
    typed: Annotated[Typed, Form()],
) -> Response:
    """Keep the answer, and go on to the next item."""
    try:
        hosting.reviews.answer(review.queue.id, number, account.name, typed.model_dump())
    except Unusable as fault:
        return _item_page(request, hosting, review, number, typed, str(fault))
    waiting = [item.number for item in review.open_for(account.name) if item.number != number]
    following = next((each for each in waiting if each > number), next(iter(waiting), None))
    address = f"/queues/{review.queue.id}" + (f"/items/{following}" if following else "")
    return back_to(
        request, address, Message("Your answer to item {number} is saved.", number=number)
    )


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
    with hosting.scratch() as scratch:
        # Its own name, so that a message says which file to mend.
        path = Path(scratch, re.sub(r"[^\w.-]", "_", file.filename or "")[-60:])
        path.write_bytes(file.file.read())
        count = hosting.reviews.read_workbook(queue, name, path)
    return back_to(
        request, f"/queues/{queue}", Message("New answers in the workbook: {count}.", count=count)
    )


@router.get("/{queue}/draft")
def download_draft(review: OwnQueue, hosting: Host) -> Response:
    """The next label version as a zip, for what has to be drawn in another tool."""
    with ExitStack() as scratch:
        folder, _ = hosting.reviews.draft(review.queue.id, scratch.enter_context(hosting.scratch()))
        archive = Path(shutil.make_archive(str(folder), "zip", folder.parent, folder.name))
        afterwards = BackgroundTask(scratch.pop_all().close)
    return FileResponse(archive, filename=archive.name, background=afterwards)


@router.post("/{queue}/draft")
def push_draft(request: Request, review: OwnQueue, account: Caller, hosting: Host) -> Response:
    """Seal the next label version, and push it."""
    return back_to(request, f"/uploads/{hosting.push_draft(account, review.queue.id).id}")
