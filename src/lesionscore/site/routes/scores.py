"""The leaderboard, reports, comparisons, history, and why a score moved or is absent."""

from pathlib import Path
from typing import Annotated
from urllib.parse import quote, urlencode

import msgspec
from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response

from lesionscore.api.hosting import Account, Hosting, ResultPlace
from lesionscore.errors import NotFound
from lesionscore.language import Words
from lesionscore.messages import Message
from lesionscore.site import access
from lesionscore.site.access import Caller, Host
from lesionscore.site.pages import download, language_of, page, report_address, words_of
from lesionscore.site.slices import WantedSlice, slice_of

router = APIRouter(include_in_schema=False)
Models = Annotated[list[str], Query(alias="model", default_factory=list)]
ROWS_ON_A_PAGE = 100
# A report carries its own script, and may call nothing.
REPORT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline' data:; "
    "img-src data:; "
    "form-action 'none'; frame-ancestors 'none'; base-uri 'none'"
)


def report_links(hosting: Hosting, account: Account) -> dict[str, str]:
    """For each current model: its report or, if the caller may see that, why it has none."""
    links = {}
    for result_path, scores in hosting.overview.scores.items():
        if scores.is_scored:
            links[result_path] = report_address(result_path)
        elif scores.status != "pending" and access.sees_own_cases(
            account, ResultPlace.at(result_path)
        ):
            links[result_path] = f"/failures/{quote(result_path)}"
    return links


@router.get("/leaderboard")
def leaderboard(request: Request, account: Caller, hosting: Host) -> Response:
    """Every track's current models."""
    overview = hosting.overview
    tracks = overview.tracks_for_managers if access.sees_test_cases(account) else overview.tracks
    return page(request, "leaderboard.html", tracks=tracks, links=report_links(hosting, account))


@router.get("/results/{result_path:path}")
def report(request: Request, result_path: str, account: Caller, hosting: Host) -> Response:
    """The form of a report that the caller may see."""
    place = ResultPlace.at(result_path)
    path = hosting.report(place, access.report_form(account, place), language_of(request))
    scores = hosting.overview.scores[place.path]
    bar = page(
        request,
        "report_bar.html",
        place=place,
        track=scores.track,
        has_targets=hosting.insights.has_targets(scores.track),
        has_moved=len(hosting.overview.scores_of(place.path)) > 1,
    )
    text = path.read_bytes().replace(b"<body>", b"<body>" + bytes(bar.body), 1)
    # Only a manager's may call the site, for the whole images.
    calls = "connect-src 'self'; " if access.may(account, "report_image") else ""
    text = text.replace(b"default-src 'none'; ", f"default-src 'none'; {calls}".encode(), 1)
    return HTMLResponse(text, headers={"Content-Security-Policy": calls + REPORT_POLICY})


@router.get("/images/{result_path:path}")
def report_image(
    result_path: str, case: str, task: str, wanted: WantedSlice, hosting: Host, grid: bool = False
) -> Response:
    """A slice of a case's image or, with `grid`, where that image lies."""
    path, placed, has_depth = hosting.report_image(ResultPlace.at(result_path), case, task)
    if grid:
        return JSONResponse(msgspec.to_builtins(placed))
    return slice_of(hosting, path, wanted, has_depth=has_depth)


@router.get("/moves/{result_path:path}")
def movement_page(
    request: Request, result_path: str, account: Caller, hosting: Host, rev: str = ""
) -> Response:
    """Of a test set, others get only the two releases and what Git says (HID-1)."""
    place = ResultPlace.at(result_path)
    movement = hosting.insights.movement(place, rev)
    may_split = movement.is_open or access.sees_test_cases(account)
    explanation = hosting.insights.explanation(movement) if may_split else None
    sees_cases = explanation and access.sees_own_cases(account, place)
    return page(
        request,
        "movement.html",
        place=place,
        movement=movement,
        moved=explanation
        and explanation.readable
        and explanation.metrics.get(explanation.headline or ""),
        may_split=may_split,
        lesions=explanation.lesions if explanation and sees_cases else [],
        masks=explanation.masks if explanation and sees_cases else [],
        most_rows=5 * ROWS_ON_A_PAGE,
        has_report=place.path in hosting.overview.scores,
    )


@router.get("/failures/{result_path:path}")
def failure_page(request: Request, result_path: str, account: Caller, hosting: Host) -> Response:
    """Why a model has no score. An error may speak of the server, so only a manager reads it."""
    place = ResultPlace.at(result_path)
    if not access.sees_own_cases(account, place):
        raise NotFound(Message("This model has no failure now."))
    problems, error = hosting.insights.failure_of(place)
    is_of_labels = hosting.overview.scores[place.path].rejected == "package"
    is_manager = access.sees_test_cases(account)
    return page(
        request,
        "model_failure.html",
        place=place,
        is_of_labels=is_of_labels,
        problems=problems if is_manager or not is_of_labels else [],
        error=error if is_manager else "",
    )


@router.get("/compare")
def comparison(request: Request, account: Caller, hosting: Host, models: Models) -> Response:
    """Paired differences between the chosen models."""
    places = list(map(ResultPlace.at, models))
    sees_test_cases = access.sees_test_cases(account)
    found = hosting.insights.compare(places, sees_test_cases=sees_test_cases) if places else None
    return page(
        request,
        "compare.html",
        tracks=hosting.overview.tracks,
        chosen=models,
        found=found,
        is_hidden=bool(places) and places[0].board.is_test and not sees_test_cases,
        query=urlencode({"model": models}, doseq=True),
    )


@router.get("/compare/table")
def download_comparison(
    request: Request, account: Caller, hosting: Host, models: Models
) -> Response:
    """What the page of a comparison shows."""
    say = words_of(request)

    def write(folder: Path) -> Path:
        path = folder / f"{say('comparison')}.csv"
        places = list(map(ResultPlace.at, models))
        hosting.insights.write_comparison(
            places, path, say, sees_test_cases=access.sees_test_cases(account)
        )
        return path

    return download(hosting, write)


@router.get("/compare/paper")
def download_paper(request: Request, account: Caller, hosting: Host, models: Models) -> Response:
    """The tables, figures and methods of a manuscript."""
    say = Words(language_of(request))

    def write(folder: Path) -> Path:
        path = folder / f"{say('manuscript')}.zip"
        places = list(map(ResultPlace.at, models))
        hosting.insights.write_paper(places, path, say, is_manager=access.sees_test_cases(account))
        return path

    return download(hosting, write)


@router.get("/history")
def history_page(
    request: Request, hosting: Host, track: str = "", start: Annotated[int, Query(ge=0)] = 0
) -> Response:
    """Every recorded score, with what changed."""
    history = hosting.overview.history
    rows = [row for row in history if track in ("", row[0].track)]
    return page(
        request,
        "history.html",
        rows=rows[start : start + ROWS_ON_A_PAGE],
        later=start + ROWS_ON_A_PAGE if len(rows) > start + ROWS_ON_A_PAGE else None,
        tracks=sorted({entry.track for entry, _ in history}),
        chosen=track,
    )
