"""What holds for every request and answer: TLS, a limit on size, the headers, and the log."""

import logging
import traceback

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.types import Message as Event

from lesionscore.messages import Message
from lesionscore.site.limits import LARGEST_FORM
from lesionscore.site.pages import words_for_program, words_of

log = logging.getLogger(__name__)

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def _answer(request: Request, status: int, message: str) -> Response:
    """It needs no template and no session, since either may be what has failed."""
    if "text/html" in request.headers.get("accept", ""):
        return PlainTextResponse(words_of(request)(message), status)
    return JSONResponse({"message": words_for_program(request)(message)}, status)


class Guard:
    """The outermost layer of the site."""

    def __init__(self, app: ASGIApp, needs_tls: bool) -> None:
        self._app = app
        self._needs_tls = needs_tls

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        if self._needs_tls and scope["scheme"] != "https":
            return 403, Message("This site is served only over TLS, through its proxy.")
        # Only an upload's files are put, and they have limits of their own.
        if scope["method"] != "PUT" and int(headers.get("content-length", 0)) > LARGEST_FORM:
            return 413, Message("The request is too large.")
        if "transfer-encoding" in headers and not scope["path"].startswith("/git/"):
            return 411, Message("The request must state its length.")
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one request."""
        status = 0

        async def with_headers(message: Event) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(scope)
        try:
            if refusal is None:
                await self._app(scope, receive, with_headers)
        except Exception as error:
            # Its message may quote a case, so the log gets only where it happened.
            frames = "".join(traceback.format_tb(error.__traceback__)[-3:])
            log.error("%s\n%s", type(error).__name__, frames)
            refusal = 500, Message("Something went wrong on the server. Its log says where.")
        if refusal and not status:
            await _answer(Request(scope), *refusal)(scope, receive, with_headers)
        if scope["method"] == "POST" or status >= 400:
            account = scope.get("state", {}).get("account")
            # A path is the caller's own text, so the route's name stands for it.
            route = getattr(scope.get("route"), "name", "-")
            log.info(
                "%s %s %d %s", scope["method"], route, status, account.name if account else "-"
            )
