"""The leaderboard, reports, comparison, history and the weekly meeting."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import FileResponse, Response

from lesionscore.api.hosting import ResultPlace
from lesionscore.errors import WrongUsage
from lesionscore.messages import Message
from lesionscore.site import access
from lesionscore.site.access import Caller, Host
from lesionscore.site.pages import back_to, language_of, page, report_address

router = APIRouter(include_in_schema=False)
Text = Annotated[str, Form(max_length=500)]
ROWS_ON_A_PAGE = 100
WEEKS_SHOWN = 12
# A report carries its own script, and may call nothing.
REPORT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline' data:; "
    "img-src data:; "
    "form-action 'none'; frame-ancestors 'none'; base-uri 'none'"
)


@router.get("/leaderboard")
def leaderboard(request: Request, account: Caller, hosting: Host) -> Response:
    """Every track's current models."""
    overview = hosting.overview
    links = {
        result_path: report_address(result_path)
        for result_path, scores in overview.scores.items()
        if scores.is_scored
    }
    tracks = overview.tracks_for_managers if access.sees_test_cases(account) else overview.tracks
    return page(request, "leaderboard.html", tracks=tracks, links=links)


@router.get("/results/{result_path:path}")
def report(request: Request, result_path: str, account: Caller, hosting: Host) -> Response:
    """The form of a report that the caller may see."""
    place = ResultPlace.at(result_path)
    path = hosting.report(place, access.report_form(account, place), language_of(request))
    return FileResponse(path, headers={"Content-Security-Policy": REPORT_POLICY})


@router.get("/compare")
def comparison(
    request: Request,
    account: Caller,
    hosting: Host,
    models: Annotated[list[str] | None, Query(alias="model")] = None,
) -> Response:
    """Paired differences between the chosen models."""
    found = (
        hosting.compare(
            list(map(ResultPlace.at, models)), sees_test_cases=access.sees_test_cases(account)
        )
        if models
        else None
    )
    return page(
        request, "compare.html", tracks=hosting.overview.tracks, chosen=models or [], found=found
    )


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


@router.get("/meeting")
def meeting(request: Request, account: Caller, hosting: Host) -> Response:
    """What a weekly meeting goes through."""
    return page(
        request,
        "meeting.html",
        overview=hosting.overview,
        last_run=hosting.last_run(),
        failed=[
            result_path
            for result_path, each in hosting.overview.scores.items()
            if each.status == "failed"
        ],
        alerts=hosting.undelivered_alerts(),
        weeks=WEEKS_SHOWN,
        held_up=[each for each in hosting.held_up() if account.role == "manager"],
        test_teams=sorted(
            {place.team_path for place in hosting.overview.places if place.board.is_test}
        ),
    )


@router.post("/unfreeze")
def unfreeze(
    request: Request, account: Caller, hosting: Host, track: Text, reason: Text = ""
) -> Response:
    """Lift a freeze."""
    hosting.acting_as(account).unfreeze(track, reason=reason or None)
    return back_to(request, "/meeting", Message("The track is unfrozen."))


@router.post("/run")
def run_now(request: Request, hosting: Host) -> Response:
    """Start a run without waiting for the schedule."""
    hosting.ask_for_a_run()
    return back_to(request, "/meeting", Message("A run is starting."))


@router.post("/retire")
def retire(request: Request, account: Caller, hosting: Host, name: Text, reason: Text) -> Response:
    """Stop scoring a model."""
    hosting.acting_as(account).retire(name, reason=reason)
    hosting.ask_for_a_run()
    return back_to(request, "/leaderboard", Message("The model is retired."))


@router.post("/grant")
def grant_look(
    request: Request, account: Caller, hosting: Host, team: Text, reason: Text
) -> Response:
    """Give a team one more look. `team` is the start of its results' paths."""
    place = next((each for each in hosting.overview.places if each.team_path == team), None)
    if place is None:
        raise WrongUsage(Message("Choose a team from the list."))
    hosting.acting_as(account).grant_look(
        place.team, track=place.board.track_folder, set_name=place.board.set, reason=reason
    )
    hosting.ask_for_a_run()
    return back_to(request, "/meeting", Message("The team has one more look."))
