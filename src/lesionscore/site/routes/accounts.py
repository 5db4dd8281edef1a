"""Signing in and out, one's own account, and a manager's list of them."""

import secrets
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import Response

from lesionscore.api.hosting import SHORTEST_PASSWORD, Account, Hosting, Login, Role
from lesionscore.errors import WrongUsage
from lesionscore.language import Language, Words
from lesionscore.messages import Message
from lesionscore.site.access import Caller, Host, hosting_of
from lesionscore.site.limits import TooOften
from lesionscore.site.pages import asking_first, back_to, own_address, page

router = APIRouter(include_in_schema=False)
Text = Annotated[str, Form(max_length=200)]
Next = Annotated[str, Query(alias="next")]
ChosenRole = Annotated[Role, Form()]
# Each one's button, and what it does.
CHANGES = {
    "reset": (
        Message("New password and token"),
        Message("Its password and its token stop working, and you get new ones to pass on."),
    ),
    "revoke": (
        Message("Revoke the token"),
        Message("Its scripts stop working. Its password stays."),
    ),
    "close": (
        Message("Close the account"),
        Message("No one can sign in with it. Its uploads and scores stay."),
    ),
}
A_YEAR = 365 * 24 * 3600


def _with_password(request: Request, name: str, password: str) -> Account | None:
    address = request.client.host if request.client else ""
    limiter = request.app.state.limiter
    limiter.sign_in(address, name)
    account = hosting_of(request).accounts.with_password(name, password)
    if account:
        limiter.signed_in(address, name)
    return account


def _begin_session(request: Request, account: Account) -> None:
    request.session.clear()
    request.session["secret"] = hosting_of(request).accounts.begin_session(account.name)


@router.get("/")
def home(request: Request, account: Caller) -> Response:
    """The page that a role begins with."""
    first_pages = {"lead": "/leaderboard", "reviewer": "/queues"}
    return back_to(request, first_pages.get(account.role, "/tracks"))


@router.get("/sign-in")
def sign_in_page(request: Request, wanted: Next = "/") -> Response:
    """The form."""
    return page(request, "sign_in.html", wanted=own_address(wanted), message="")


@router.post("/sign-in")
def sign_in(request: Request, name: Text, password: Text, wanted: Next = "/") -> Response:
    """Begin a session."""
    try:
        account = _with_password(request, name, password)
    except TooOften as refusal:
        return page(request, "sign_in.html", 429, wanted=wanted, message=str(refusal))
    if account is None:
        message = Message("The name or the password is wrong.")
        return page(request, "sign_in.html", 401, wanted=wanted, message=message)
    _begin_session(request, account)
    return back_to(request, own_address(wanted))


@router.post("/sign-out")
def sign_out(request: Request, hosting: Host) -> Response:
    """End the session on the server too, so that a copy of its cookie is of no use."""
    hosting.accounts.end_session(request.session.get("secret", ""))
    request.session.clear()
    return back_to(request, "/sign-in")


@router.get("/language/{language}")
def choose_language(request: Request, language: Language, wanted: Next = "/") -> Response:
    """Remember the reader's language."""
    response = back_to(request, own_address(wanted))
    response.set_cookie("language", Words(language).language, A_YEAR, samesite="lax")
    return response


def _show_once(request: Request, address: str, secret: Login) -> Response:
    """A reload must not make another. The secret waits in memory, and never in the cookie."""
    request.session["once"] = key = secrets.token_urlsafe()
    request.app.state.shown_once[key] = secret
    return back_to(request, address)


def _shown_once(request: Request) -> Login | None:
    secret: Login | None = request.app.state.shown_once.pop(request.session.pop("once", ""), None)
    return secret


@router.get("/account")
def own_account(request: Request) -> Response:
    """One's password and token."""
    login = _shown_once(request)
    return page(request, "account.html", token=login and login.token, shortest=SHORTEST_PASSWORD)


@router.post("/account/password")
def change_password(
    request: Request, account: Caller, hosting: Host, old: Text, new: Text
) -> Response:
    """It ends the account's other sessions."""
    if not _with_password(request, account.name, old):
        raise WrongUsage(Message("The old password is wrong."))
    hosting.accounts.set_password(account.name, new)
    _begin_session(request, account)
    return back_to(request, "/account", Message("Your password is changed."))


@router.post("/account/token")
def renew_token(request: Request, account: Caller, hosting: Host) -> Response:
    """The old token ends."""
    token = hosting.accounts.new_token(account.name)
    return _show_once(request, "/account", Login(account.name, "", token))


@router.get("/accounts")
def accounts_page(request: Request, hosting: Host) -> Response:
    """Every account."""
    accounts = hosting.accounts
    return page(
        request,
        "accounts.html",
        accounts=accounts.all(),
        teams=accounts.teams(),
        login=_shown_once(request),
    )


def _team(role: Role, chosen: str, new: str, hosting: Hosting) -> str | None:
    """A name that is typed must never put someone into another's team by chance."""
    if role != "team":
        return None
    if chosen:
        return chosen
    if not new.strip():
        raise WrongUsage(Message("Choose the account's team, or name a new one."))
    if new.strip() in hosting.accounts.teams():
        raise WrongUsage(
            Message(
                "There is a team {other!r} already. Choose it from the list.", other=new.strip()
            )
        )
    return new


@router.post("/accounts")
def add_account(
    request: Request,
    hosting: Host,
    name: Text,
    role: ChosenRole,
    team: Text = "",
    new_team: Text = "",
) -> Response:
    """Its password and token are shown once."""
    login = hosting.accounts.add(name, role, _team(role, team, new_team, hosting))
    return _show_once(request, "/accounts", login)


def _another(name: str, account: Account, hosting: Hosting) -> Account:
    """So a site never loses its last manager."""
    other = hosting.accounts.named(name)
    if other.name == account.name:
        raise WrongUsage(Message("Change your own account on its own page."))
    return other


@router.get("/accounts/edit")
def account_page(request: Request, account: Caller, hosting: Host, name: str) -> Response:
    """Another's account."""
    other = _another(name, account, hosting)
    return page(request, "edit_account.html", other=other, teams=hosting.accounts.teams())


@router.post("/accounts/edit")
def edit_account(
    request: Request,
    account: Caller,
    hosting: Host,
    name: Text,
    role: ChosenRole,
    team: Text = "",
    new_team: Text = "",
) -> Response:
    """Give it another role or team."""
    other = _another(name, account, hosting)
    hosting.accounts.change(other.name, role, _team(role, team, new_team, hosting))
    return back_to(request, "/accounts", Message("The account is changed."))


@router.post("/accounts/change")
def change_account(
    request: Request,
    account: Caller,
    hosting: Host,
    name: Text,
    action: Annotated[Literal["reset", "revoke", "close"], Form()],
    sure: Text = "",
) -> Response:
    """Reset an account, revoke its token, or close it."""
    other = _another(name, account, hosting)
    if not sure:
        button, effect = CHANGES[action]
        return asking_first(request, other.name, [effect], button, name=other.name, action=action)
    if action == "reset":
        return _show_once(request, "/accounts", hosting.accounts.reset(other.name))
    if action == "revoke":
        hosting.accounts.revoke(other.name)
        return back_to(request, "/accounts", Message("The token is revoked."))
    hosting.accounts.close(other.name)
    return back_to(request, "/accounts", Message("The account is closed."))
