"""The site as one application."""

import hashlib
from http import HTTPStatus
from urllib.parse import quote

import msgspec
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse, Response
from starlette.exceptions import HTTPException
from starlette.middleware.sessions import SessionMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from lesionscore import __version__
from lesionscore.api.hosting import SESSION_LASTS, Hosting, TooLarge
from lesionscore.errors import Failure, Frozen, NotFound, Rejected, Unusable, WrongUsage, describe
from lesionscore.messages import Message
from lesionscore.site import access
from lesionscore.site.guard import Guard
from lesionscore.site.limits import Limiter, TooOften
from lesionscore.site.pages import address_asked, page, words_for_program
from lesionscore.site.routes import (
    accounts,
    api,
    evidence,
    fetching,
    managing,
    meeting,
    reading_room,
    reviews,
    scores,
    tracks,
    uploads,
)

# The first that fits.
STATUSES = (
    (access.Unknown, HTTPStatus.UNAUTHORIZED),
    (access.Forbidden, HTTPStatus.FORBIDDEN),
    (NotFound, HTTPStatus.NOT_FOUND),
    (TooLarge, HTTPStatus.REQUEST_ENTITY_TOO_LARGE),
    (TooOften, HTTPStatus.TOO_MANY_REQUESTS),
    (Frozen, HTTPStatus.CONFLICT),
    ((WrongUsage, Rejected, Unusable), HTTPStatus.BAD_REQUEST),
    (Exception, HTTPStatus.SERVICE_UNAVAILABLE),
)
ROUTERS = [
    each.router
    for each in (
        accounts,
        evidence,
        tracks,
        managing,
        scores,
        meeting,
        uploads,
        reviews,
        reading_room,
        api,
        fetching,
    )
]


def _as_failure(error: Exception) -> Exception:
    if isinstance(error, RequestValidationError):
        fields = ", ".join(dict.fromkeys(str(each["loc"][-1]) for each in error.errors()))
        return WrongUsage(
            Message("These fields are missing or not valid: {fields}.", fields=fields)
        )
    if isinstance(error, HTTPException):
        is_absent = error.status_code in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)
        return (
            NotFound(Message("There is no such page."))
            if is_absent
            else WrongUsage(Message("The request is not valid."))
        )
    if isinstance(error, OSError):
        return Failure(Message("The server could not read or write a file. Its disk may be full."))
    return error


def _show_failure(request: Request, raised: Exception) -> Response:
    error = _as_failure(raised)
    path = request.url.path
    status = next(status for kind, status in STATUSES if isinstance(error, kind))
    problems = error.problems if isinstance(error, Rejected) else []
    if path.startswith(("/api/", "/git/", "/dvc/")) and path != "/api/docs":
        say = words_for_program(request)
        body = {
            "message": say.message(describe(error)),
            "problems": msgspec.to_builtins(problems, enc_hook=say.message),
            "exit_status": getattr(error, "exit_status", 1),
        }
        scheme = "Bearer" if path.startswith("/api/") else 'Basic realm="lesionscore"'
        asks = {"WWW-Authenticate": scheme} if isinstance(error, access.Unknown) else None
        return JSONResponse(body, status, asks)
    if isinstance(error, access.Unknown):
        return RedirectResponse(f"/sign-in?next={quote(address_asked(request), safe='/')}", 303)
    # After any other fault, part of the work may have been done.
    is_refusal = status < HTTPStatus.INTERNAL_SERVER_ERROR and request.method != "GET"
    return page(
        request,
        "failure.html",
        status,
        message=describe(error),
        problems=problems,
        is_refusal=is_refusal,
    )


def new_app(hosting: Hosting, *, has_tls: bool = False) -> FastAPI:
    """Without TLS, it answers only to the names of this machine's loopback."""
    app = FastAPI(
        title="lesionscore",
        version=__version__,
        openapi_url=None,
        dependencies=[Depends(access.authorise)],
        redirect_slashes=False,
    )
    app.state.hosting = hosting
    app.state.limiter = Limiter()
    app.state.shown_once = {}
    for router in ROUTERS:
        app.include_router(router)
    for kind in (Failure, OSError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _show_failure)
    key = hosting.accounts.cookie_key()
    app.add_middleware(
        SessionMiddleware,
        secret_key=key,
        # Browsers share cookies between the ports of one machine, which may serve several sites.
        session_cookie=f"lesionscore-{hashlib.sha256(key.encode()).hexdigest()[:8]}",
        max_age=int(SESSION_LASTS.total_seconds()),
        same_site="lax",
        https_only=has_tls,
    )
    if not has_tls:
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost", "[::1]"])
    app.add_middleware(Guard, needs_tls=has_tls)
    return app
