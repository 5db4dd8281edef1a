"""A page of the site, in the reader's language."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import quote, urlsplit

from fastapi import Request, UploadFile
from fastapi.responses import HTMLResponse, RedirectResponse, StreamingResponse

from lesionscore.api.hosting import Hosting
from lesionscore.api.pages import ASSETS, PageWords, environment, page_words, script_texts
from lesionscore.language import ENGLISH, Language, Words, nearest_language
from lesionscore.messages import Message
from lesionscore.site.access import csrf_token, may

TEMPLATES = Path(__file__).with_name("templates")
SCRIPTS = (ASSETS / "scripts", Path(__file__).with_name("static"))
CHUNK_BYTES = 2**20
ROLE_TITLES = {
    "team": Message("Team"),
    "reviewer": Message("Reviewer"),
    "lead": Message("Lead"),
    "manager": Message("Manager"),
}
# Each route's name, its address and its title.
MENU_TITLES = {
    ("tracks_page", "/tracks"): Message("Tracks"),
    ("leaderboard", "/leaderboard"): Message("Leaderboard"),
    ("uploads_page", "/uploads"): Message("Upload"),
    ("comparison", "/compare"): Message("Compare"),
    ("readers_page", "/readers"): Message("Reader study"),
    ("history_page", "/history"): Message("History"),
    ("meeting", "/meeting"): Message("Weekly meeting"),
    ("queues_page", "/queues"): Message("Label review"),
    ("accounts_page", "/accounts"): Message("Accounts"),
}


def language_of(request: Request) -> Language:
    """As the reader chose, or else as their browser asks."""
    wanted = request.cookies.get("language") or request.headers.get("accept-language", "")
    return nearest_language(wanted)


def words_of(request: Request) -> PageWords:
    """Of a page."""
    return PageWords(language_of(request))


def words_for_program(request: Request) -> Words:
    """A script gets English. The site's own pages, and `submit`, ask for the reader's language."""
    retold = request.headers.get("x-retell")
    if retold == "page":
        return words_of(request)
    return Words(language_of(request)) if retold else ENGLISH


def address_asked(request: Request) -> str:
    """The page that the reader is on. After a form, it is the form's."""
    if request.method == "GET":
        path, query = (
            request.scope[part].decode("latin-1") for part in ("raw_path", "query_string")
        )
    else:
        _, _, path, query, _ = urlsplit(request.headers.get("referer", "/"))
    return own_address(f"{path.partition('?')[0]}?{query}".removesuffix("?"))


def set_address(track: str, set_name: str) -> str:
    """Where a set's page is."""
    return f"/tracks/{quote(track)}/{quote(set_name)}"


def report_address(result_path: str) -> str:
    """Where a result's report is."""
    return f"/results/{quote(result_path)}"


def page(request: Request, template: str, status: int = 200, /, **parts: object) -> HTMLResponse:
    """It shows, once, what the last `back_to` had to say."""
    say = words_of(request)
    account = getattr(request.state, "account", None)
    shared = {
        "account": account,
        "csrf": csrf_token(request),
        "may": partial(may, account),
        "menu": [
            (path, say(title))
            for (route, path), title in MENU_TITLES.items()
            if may(account, route)
        ],
        "here": address_asked(request),
        "news": request.session.pop("news", ""),
        "role_titles": ROLE_TITLES,
        "report_address": report_address,
        "set_address": set_address,
        "script_words": lambda: {
            text: say(text) for folder in SCRIPTS for text in script_texts(folder)
        },
    }
    text = (
        environment(TEMPLATES)
        .get_template(f"site/{template}")
        .render(page_words(say) | shared | parts)
    )
    return HTMLResponse(text, status)


def back_to(request: Request, address: str, news: str = "") -> RedirectResponse:
    """After a form. `news` lies in the cookie for a moment, so it must not name a case."""
    if news:
        request.session["news"] = words_of(request).message(news)
    return RedirectResponse(address, 303)


def asking_first(
    request: Request, question: str, sentences: Sequence[str], button: str, **fields: str
) -> HTMLResponse:
    """The same form again, with `sure` in it, for what cannot simply be undone."""
    return page(
        request,
        "confirm.html",
        question=question,
        sentences=sentences,
        button=button,
        fields=fields,
        action=quote(request.url.path),
    )


def download(hosting: Hosting, write: Callable[[Path], Path]) -> StreamingResponse:
    """A file that `write` makes in an empty folder. Nothing of it stays on the disk."""
    with hosting.scratch() as folder:
        path = write(folder)
        size = path.stat().st_size
        file = path.open("rb")

    def chunks() -> Iterator[bytes]:
        with file:
            yield from iter(partial(file.read, CHUNK_BYTES), b"")

    headers = {
        "Content-Disposition": f"attachment; filename*=utf-8''{quote(path.name)}",
        "Content-Length": str(size),
    }
    return StreamingResponse(chunks(), headers=headers, media_type="application/octet-stream")


def saved_as(file: UploadFile, folder: Path) -> Path:
    """A form's file, under its own name, so that a message says which file to mend."""
    path = folder / (re.sub(r"[^\w.-]", "_", file.filename or "")[-60:].strip(".") or "file")
    path.write_bytes(file.file.read())
    return path


def own_address(wanted: str) -> str:
    """An address on this site, whatever was asked for.

    >>> own_address("/queues/1"), own_address("//example.org"), own_address("/\\\\example.org")
    ('/queues/1', '/', '/')
    """
    is_own = wanted.startswith("/") and wanted[1:2] not in ("/", "\\") and wanted.isprintable()
    return wanted if is_own else "/"
