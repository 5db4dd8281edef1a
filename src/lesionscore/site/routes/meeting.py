"""The weekly meeting."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response

from lesionscore.api.hosting import ResultPlace
from lesionscore.messages import Message
from lesionscore.site.access import Caller, Host
from lesionscore.site.pages import back_to, page

router = APIRouter(include_in_schema=False)
Text = Annotated[str, Form(max_length=500)]
WEEKS_SHOWN = 12
SETBACKS_SHOWN = 200


@router.get("/meeting")
def meeting(request: Request, account: Caller, hosting: Host) -> Response:
    """What a weekly meeting goes through."""
    return page(
        request,
        "meeting.html",
        overview=hosting.overview,
        last_run=hosting.last_run(),
        failed=[
            ResultPlace.at(result_path)
            for result_path, each in hosting.overview.scores.items()
            if each.status == "failed"
        ],
        alerts=hosting.undelivered_alerts(),
        weeks=WEEKS_SHOWN,
        held_up=[each for each in hosting.held_up() if account.role == "manager"],
        setbacks=hosting.setbacks()[:SETBACKS_SHOWN],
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
