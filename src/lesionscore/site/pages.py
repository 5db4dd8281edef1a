"""A page of the site, in the reader's language."""

from functools import partial
from pathlib import Path
from urllib.parse import quote

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse

from lesionscore.api.pages import environment, page_words
from lesionscore.language import ENGLISH, Language, Words, nearest_language
from lesionscore.messages import Message
from lesionscore.site.access import csrf_token, may

TEMPLATES = Path(__file__).with_name("templates")
ROLE_TITLES = {
    "team": Message("Team"),
    "reviewer": Message("Reviewer"),
    "lead": Message("Lead"),
    "manager": Message("Manager"),
}
# Each route's name, its address and its title.
MENU_TITLES = {
    ("leaderboard", "/leaderboard"): Message("Leaderboard"),
    ("comparison", "/compare"): Message("Compare"),
    ("history_page", "/history"): Message("History"),
    ("meeting", "/meeting"): Message("Weekly meeting"),
    ("uploads_page", "/uploads"): Message("Upload"),
    ("queues_page", "/queues"): Message("Label review"),
    ("accounts_page", "/accounts"): Message("Accounts"),
}


def language_of(request: Request) -> Language:
    """As the reader chose, or else as their browser asks."""
    wanted = request.cookies.get("language") or request.headers.get("accept-language", "")
    return nearest_language(wanted)


def words_for_program(request: Request) -> Words:
    """A script gets English. The site's own pages, and `submit`, ask for the reader's language."""
    return Words(language_of(request)) if "x-retell" in request.headers else ENGLISH


def report_address(result_path: str) -> str:
    """Where a result's report is."""
    return f"/results/{quote(result_path)}"


def page(request: Request, template: str, status: int = 200, /, **parts: object) -> HTMLResponse:
    """It shows, once, what the last `back_to` had to say."""
    say = Words(language_of(request))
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
        "here": request.url.path,
        "news": request.session.pop("news", ""),
        "role_titles": ROLE_TITLES,
        "report_address": report_address,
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
        request.session["news"] = Words(language_of(request)).message(news)
    return RedirectResponse(address, 303)


def own_address(wanted: str) -> str:
    """An address on this site, whatever was asked for.

    >>> own_address("/queues/1"), own_address("//example.org"), own_address("/\\\\example.org")
    ('/queues/1', '/', '/')
    """
    is_own = wanted.startswith("/") and wanted[1:2] not in ("/", "\\") and wanted.isprintable()
    return wanted if is_own else "/"
