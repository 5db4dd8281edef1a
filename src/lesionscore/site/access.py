"""Who may do what. A route that is not named here is refused to everyone."""

import base64
import binascii
import secrets
from contextlib import suppress
from typing import Annotated

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool

from lesionscore.api.hosting import (
    ROLES,
    Account,
    Hosting,
    LabelledSet,
    Options,
    ReportForm,
    ResultPlace,
    Upload,
)
from lesionscore.api.reviews import Review
from lesionscore.errors import Failure, NotFound
from lesionscore.messages import Message

ANYONE = None
EVERY_ROLE = frozenset(ROLES)
MANAGER = frozenset({"manager"})
LEADS = MANAGER | {"lead"}
SENDERS = MANAGER | {"team"}
SCORE_READERS = LEADS | SENDERS
REVIEWER = frozenset({"reviewer"})
LABEL_READERS = MANAGER | REVIEWER


def _each(roles: frozenset[str] | None, *routes: str) -> dict[str, frozenset[str] | None]:
    return dict.fromkeys(routes, roles)


# By the name of each route's function.
RULES = {
    **_each(ANYONE, "sign_in_page", "sign_in", "choose_language", "static_file"),
    **_each(EVERY_ROLE, "home", "sign_out", "own_account", "change_password", "renew_token"),
    **_each(EVERY_ROLE, "who_am_i", "api_page", "api_schema"),
    **_each(SCORE_READERS, "leaderboard", "report", "comparison", "history_page"),
    **_each(SCORE_READERS, "list_results", "list_history", "acceptance"),
    **_each(SCORE_READERS, "tracks_page", "set_page", "movement_page", "download_comparison"),
    **_each(LEADS, "meeting", "unfreeze", "download_paper", "readers_page", "study_readers"),
    **_each(SENDERS, "download_example", "download_cases", "download_labels", "failure_page"),
    **_each(SENDERS, "answer_questions", "upload_picture", "drop_upload", "list_files"),
    **_each(SENDERS, "uploads_page", "upload_page", "confirm_upload", "choose_threshold"),
    **_each(SENDERS, "list_uploads", "begin_upload", "add_file", "send_upload"),
    **_each(SENDERS, "read_upload", "cancel_upload"),
    **_each(SENDERS, "git_refs", "git_pack", "dvc_object"),
    **_each(LABEL_READERS, "queues_page", "queue_page", "item_page", "item_picture"),
    **_each(LABEL_READERS, "export_workbook", "import_workbook"),
    **_each(LABEL_READERS, "item_slice", "download_to_draw", "upload_drawn"),
    **_each(REVIEWER, "answer_item"),
    **_each(MANAGER, "new_queue", "assign_reviewers", "download_draft", "push_draft"),
    **_each(MANAGER, "accounts_page", "add_account", "change_account", "run_now", "retire"),
    **_each(MANAGER, "try_upload_again", "grant_look", "account_page", "edit_account"),
    **_each(MANAGER, "task_page", "declare_task", "example_labels", "manage_set", "link_images"),
    **_each(MANAGER, "register_study", "erase_case", "delete_queue", "report_image", "shift_page"),
}
# Git and DVC send the token as a password. Nothing else takes one, since a browser would repeat it.
BY_PASSWORD = ("git_refs", "git_pack", "dvc_object")
READING_METHODS = ("GET", "HEAD")


class Unknown(Failure):
    """The caller has not signed in, or their token is not valid."""


class Forbidden(Failure):
    """The caller's role does not allow this."""

    exit_status = 3


def hosting_of(request: Request) -> Hosting:
    """The site's repository."""
    hosting: Hosting = request.app.state.hosting
    return hosting


def _token_in(request: Request, route: str) -> str | None:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic" and route in BY_PASSWORD:
        with suppress(binascii.Error, ValueError):
            return base64.b64decode(value).decode().partition(":")[2]
    return value.strip() if scheme.lower() == "bearer" else None


def csrf_token(request: Request) -> str:
    """The secret that this browser's forms carry, and that another site's page cannot know."""
    return str(request.session.setdefault("csrf", secrets.token_urlsafe(32)))


async def _check_csrf(request: Request) -> None:
    given = request.headers.get("x-csrf-token")
    if given is None and not request.url.path.startswith("/api/"):
        given = str((await request.form()).get("csrf", ""))
    if not secrets.compare_digest((given or "").encode(), csrf_token(request).encode()):
        raise Forbidden(
            Message("This form is out of date. Load the page again, and repeat what you did.")
        )


async def authorise(request: Request) -> None:
    """Runs before every route."""
    route = request.scope["route"].name
    accounts = hosting_of(request).accounts
    token = _token_in(request, route)
    session = request.session.get("secret")
    account = None
    if token is not None:
        account = await run_in_threadpool(accounts.with_token, token)
    elif session:
        account = await run_in_threadpool(accounts.with_session, session)
    request.state.account = account
    roles = RULES.get(route, frozenset())
    if roles is not ANYONE and account is None:
        raise Unknown(Message("Sign in, or give a valid token. A manager can give you a new one."))
    if roles is not ANYONE and account and account.role not in roles:
        raise Forbidden(Message("Your role does not allow this."))
    if request.method not in READING_METHODS and (token is None or roles is ANYONE):
        await _check_csrf(request)


def _caller(request: Request) -> Account:
    account: Account = request.state.account
    return account


Caller = Annotated[Account, Depends(_caller)]
Host = Annotated[Hosting, Depends(hosting_of)]


def may(account: Account | None, route: str) -> bool:
    """Whether to offer a link or a button."""
    return account is not None and account.role in (RULES.get(route) or ())


def report_form(account: Account, place: ResultPlace) -> ReportForm:
    """Cases go to managers, and to a team for its own validation results. Others get none."""
    if account.role == "manager":
        return "whole"
    if place.team == account.team and not place.board.is_test:
        return "team"
    return "shareable"


def sees_test_cases(account: Account) -> bool:
    """Everyone else gets a test result's release, and nothing that is worked out from more."""
    return account.role == "manager"


def sees_own_cases(account: Account, place: ResultPlace) -> bool:
    """Whether a page may name the cases of a result."""
    return report_form(account, place) != "shareable"


def labelled_set(track: str, set_name: str, hosting: Host) -> LabelledSet:
    """The set that an address names."""
    return hosting.labelled_set(track, set_name)


def sees_upload(account: Account, upload: Upload) -> bool:
    """A team sees what its own accounts sent."""
    return account.role == "manager" or upload.sender.team == account.team


def own_upload(upload_id: str, account: Caller, hosting: Host) -> Upload:
    """Another team's upload looks like one that is not there."""
    upload = hosting.uploads.get(upload_id)
    if not sees_upload(account, upload):
        raise NotFound(Message("There is no such upload."))
    return upload


def check_options(account: Account, options: Options) -> None:
    """A reason lifts a rule, such as the number of looks. So a team cannot give one."""
    is_other_team = bool({options.team, options.plain.get("team")} - {None, account.team})
    if account.role != "manager" and (options.images or options.plain.get("reviewed")):
        raise Forbidden(Message("Only a manager may send labels or images."))
    if account.role != "manager" and (options.reason or options.seal or is_other_team):
        raise Forbidden(
            Message("Only a manager may give a reason, seal, or send for another team.")
        )


def sees_queue(account: Account, review: Review) -> bool:
    """A reviewer sees only the queues that a manager has assigned to them."""
    return account.role == "manager" or account.name in review.queue.reviewers


def own_queue(queue: int, account: Caller, hosting: Host) -> Review:
    """Another reviewer's queue looks like one that is not there."""
    review = hosting.reviews.get(queue)
    if not sees_queue(account, review):
        raise NotFound(Message("There is no such queue. `lesionscore review list` shows them."))
    return review


def reviewer_for(account: Account, named: str) -> str:
    """A manager carries workbooks for others. A reviewer has only their own."""
    return named if account.role == "manager" else account.name


OwnUpload = Annotated[Upload, Depends(own_upload)]
OwnQueue = Annotated[Review, Depends(own_queue)]


NamedSet = Annotated[LabelledSet, Depends(labelled_set)]
