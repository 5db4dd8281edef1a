"""Signing in and out, one's own account, and a manager's list of them."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import Response

from lesionscore.api.hosting import SHORTEST_PASSWORD, Account, Role
from lesionscore.errors import WrongUsage
from lesionscore.language import Language, Words
from lesionscore.messages import Message
from lesionscore.site.access import Caller, Host, hosting_of, may
from lesionscore.site.limits import TooOften
from lesionscore.site.pages import back_to, own_address, page

router = APIRouter(include_in_schema=False)
Text = Annotated[str, Form(max_length=200)]
Next = Annotated[str, Query(alias="next")]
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
    return back_to(request, "/leaderboard" if may(account, "leaderboard") else "/queues")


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


@router.get("/account")
def own_account(request: Request) -> Response:
    """One's password and token, and how to use the token."""
    return _own_page(request, None)


def _own_page(request: Request, token: str | None) -> Response:
    site = str(request.base_url).rstrip("/")
    return page(request, "account.html", token=token, site=site, shortest=SHORTEST_PASSWORD)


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
    return _own_page(request, hosting.accounts.new_token(account.name))


@router.get("/accounts")
def accounts_page(request: Request, hosting: Host) -> Response:
    """Every account."""
    return page(request, "accounts.html", accounts=hosting.accounts.all(), login=None)


@router.post("/accounts")
def add_account(
    request: Request, hosting: Host, name: Text, role: Annotated[Role, Form()], team: Text = ""
) -> Response:
    """Its password and token are shown once."""
    login = hosting.accounts.add(name, role, team)
    return page(request, "accounts.html", accounts=hosting.accounts.all(), login=login)


@router.post("/accounts/change")
def change_account(
    request: Request,
    account: Caller,
    hosting: Host,
    name: Text,
    action: Annotated[Literal["reset", "revoke", "close"], Form()],
) -> Response:
    """Reset an account, revoke its token, or close it."""
    accounts = hosting.accounts
    if accounts.named(name).name == account.name:
        raise WrongUsage(Message("Change your own account on its own page."))
    if action == "reset":
        login = accounts.reset(name)
        return page(request, "accounts.html", accounts=accounts.all(), login=login)
    if action == "revoke":
        accounts.revoke(name)
        return back_to(request, "/accounts", Message("The token is revoked."))
    accounts.close(name)
    return back_to(request, "/accounts", Message("The account is closed."))
