"""One case of a queue: its image, the reviewer's answer, and a mask that has to be drawn."""

from typing import Annotated

import msgspec
from fastapi import APIRouter, Depends, Request, UploadFile
from fastapi.responses import JSONResponse, Response

from lesionscore.api.hosting import NO_IMAGE, Account
from lesionscore.api.reviews import Faulty, Form, Item, Review, Stale, form_of
from lesionscore.errors import NotFound, Unusable, WrongUsage
from lesionscore.messages import Message
from lesionscore.site import access
from lesionscore.site.access import Caller, Host, OwnQueue
from lesionscore.site.pages import back_to, download, language_of, page, saved_as, words_of
from lesionscore.site.slices import WantedSlice, slice_of

router = APIRouter(prefix="/queues/{queue}/items/{number}", include_in_schema=False)
NO_SUCH_ITEM = Message("The queue has no such item.")


def _is_manager(account: Account) -> bool:
    return access.may(account, "push_draft")


def _own_item(review: OwnQueue, number: int, account: Caller, hosting: Host) -> Item:
    """What another reviewer has found looks like an item that is not there."""
    item = review.item(number)
    is_shown = review.shows(account.name, item) or hosting.reviews.has_to_be_drawn(review, item)
    if not (_is_manager(account) or (is_shown and not item.settled)):
        raise NotFound(NO_SUCH_ITEM)
    return item


OwnItem = Annotated[Item, Depends(_own_item)]


def address_of(item: Item) -> str:
    """Of its case's page."""
    return f"/queues/{item.queue}/items/{item.number}"


def cases_of(review: Review, account: Account) -> list[tuple[int, list[Item]]]:
    """Each case's number in its queue, and the items of it that the caller may know of."""
    cases = (
        (number, [it for it in items if _is_manager(account) or review.shows(account.name, it)])
        for number, items in enumerate(review.by_case(), 1)
    )
    return [(number, items) for number, items in cases if items]


def _next_waiting(review: Review, account: Account, item: Item) -> Item | None:
    """In the order of the cases, and round to the first."""
    order = {items[0].case_id: at for at, items in enumerate(review.by_case())}
    waiting = [each for each in review.open_for(account.name) if each.case_id != item.case_id]
    return min(
        waiting, key=lambda it: (order[it.case_id] - order[item.case_id]) % len(order), default=None
    )


@router.get("")
def item_page(
    request: Request, review: OwnQueue, item: OwnItem, account: Caller, hosting: Host
) -> Response:
    """A reviewer gets their own earlier answer, and a manager gets what is decided."""
    reviewer = None if _is_manager(account) else account.name
    cases = [
        (number, next((it for it in items if not it.settled), items[0]))
        for number, items in cases_of(review, account)
        if not (reviewer and all(it.settled for it in items))
    ]
    at = next((at for at, (_, it) in enumerate(cases) if it.case_id == item.case_id), 0)
    following = _next_waiting(review, account, item) if reviewer else None
    track = hosting.reviews.track(review)
    return page(
        request,
        "item.html",
        review=review,
        item=item,
        number=cases[at][0] if cases else 1,
        previous=cases[at - 1][1] if at else None,
        following=following or next((it for _, it in cases[at + 1 :]), None),
        address_of=address_of,
        takes_answers=bool(reviewer) and hosting.reviews.is_open(review),
        form=msgspec.to_builtins(form_of(review, item, track, reviewer, words_of(request))),
    )


@router.get("/picture")
def item_picture(request: Request, review: OwnQueue, item: OwnItem, hosting: Host) -> Response:
    """What the viewer draws. It is fetched apart, since an image takes a moment to open."""
    grid = None
    problem: str = NO_IMAGE
    try:
        if image := hosting.reviews.image(review, item):
            grid = image.grid
    except Unusable as error:
        problem = Message("The case's image is not shown: {cause}.", cause=error.cause)
    picture = {"grid": grid, "problem": "" if grid else words_of(request).message(problem)}
    return JSONResponse(msgspec.to_builtins(picture | hosting.reviews.drawn_shapes(item)))


@router.get("/slice")
def item_slice(
    queue: int, number: int, wanted: WantedSlice, account: Caller, hosting: Host
) -> Response:
    """A reviewer gets only the images of their own queues' open cases."""
    own, item, path, has_depth = hosting.reviews.image_at(queue, number)
    is_own = account.name in own.reviewers and not item.settled
    if not (path and (is_own or _is_manager(account))):
        raise NotFound(NO_SUCH_ITEM)
    return slice_of(hosting, path, wanted, has_depth=has_depth)


async def _form(request: Request) -> Form:
    try:
        return msgspec.json.decode(await request.body(), type=Form)
    except msgspec.DecodeError:
        raise WrongUsage(Message("The request is not valid.")) from None


@router.post("")
def answer_item(
    request: Request,
    review: OwnQueue,
    item: OwnItem,
    account: Caller,
    hosting: Host,
    form: Annotated[Form, Depends(_form)],
) -> Response:
    """Keep the answer to a whole case, and say where to go on."""
    say = words_of(request)
    try:
        review = hosting.reviews.answer_case(review.queue.id, item.number, account.name, form)
    except (Unusable, WrongUsage) as fault:
        card = fault.card if isinstance(fault, Faulty) else None
        said = {"message": say.message(str(fault)), "card": card}
        return JSONResponse(said, 409 if isinstance(fault, Stale) else 400)
    request.session["news"] = say("Your answer is saved.")
    following = _next_waiting(review, account, item)
    return JSONResponse({"next": address_of(following) if following else f"/queues/{item.queue}"})


@router.get("/drawing")
def download_to_draw(request: Request, item: OwnItem, hosting: Host) -> Response:
    """The image, the mask and the marks."""
    name = f"queue-{item.queue}-item-{item.number}.zip"
    lang = language_of(request)
    return download(
        hosting,
        lambda folder: hosting.reviews.to_draw(item.queue, item.number, folder / name, lang=lang),
    )


@router.post("/drawing")
def upload_drawn(
    request: Request, item: OwnItem, account: Caller, hosting: Host, file: UploadFile
) -> Response:
    """Keep the mask that was drawn."""
    with hosting.scratch() as scratch:
        path = saved_as(file, scratch)
        hosting.reviews.drawn(item.queue, item.number, path, account.name)
    return back_to(request, f"/queues/{item.queue}", Message("The mask is saved."))
