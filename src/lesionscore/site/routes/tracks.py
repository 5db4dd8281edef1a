"""The tracks and their sets: what a team needs to know and to fetch."""

from functools import partial
from pathlib import Path

from fastapi import APIRouter, Request
from fastapi.responses import Response

from lesionscore.api.pages import class_title, cost_of_a_miss, hit_rule
from lesionscore.errors import NotFound
from lesionscore.messages import Message
from lesionscore.site import access
from lesionscore.site.access import Caller, Forbidden, Host, NamedSet
from lesionscore.site.pages import download, page, words_of
from lesionscore.site.routes.scores import report_links

router = APIRouter(include_in_schema=False, prefix="/tracks")


@router.get("")
def tracks_page(request: Request, account: Caller, hosting: Host) -> Response:
    """Every set that has labels. A manager also gets the steps that are still to do."""
    overview = hosting.overview
    is_manager = access.sees_test_cases(account)
    return page(
        request,
        "tracks.html",
        sets=list(overview.sets.values()),
        board_of=partial(overview.board_of, for_manager=is_manager),
        has_teams=is_manager and any(each.team for each in hosting.accounts.all()),
        has_models=bool(overview.scores),
    )


@router.get("/{track}/example")
def example_labels(request: Request, track: str, hosting: Host) -> Response:
    """Plain labels that the track takes."""
    found = hosting.overview.every_track.get(track)
    if found is None:
        raise NotFound(Message("There is no such page."))
    say = words_of(request)
    return download(
        hosting, lambda folder: hosting.write_example(found, folder, say, predicted=False)
    )


@router.get("/{track}/{set_name}")
def set_page(request: Request, labelled: NamedSet, account: Caller, hosting: Host) -> Response:
    """Its rules in plain words, what to upload, and its leaderboard."""
    say = words_of(request)
    rules = labelled.track.rules
    return page(
        request,
        "set.html",
        labelled=labelled,
        hit_rule=hit_rule(rules, say),
        cost_of_a_miss=cost_of_a_miss(rules, say),
        class_title=partial(class_title, rules, say=say),
        looks=labelled.looks_of(account.team) if account.team and labelled.is_test else None,
        board=hosting.overview.board_of(labelled, for_manager=access.sees_test_cases(account)),
        links=report_links(hosting, account),
    )


@router.get("/{track}/{set_name}/example")
def download_example(request: Request, labelled: NamedSet, hosting: Host) -> Response:
    """Plain predictions that the track takes. They hold nothing of the set."""
    say = words_of(request)
    return download(
        hosting, lambda folder: hosting.write_example(labelled.track, folder, say, predicted=True)
    )


@router.get("/{track}/{set_name}/cases")
def download_cases(request: Request, labelled: NamedSet, hosting: Host) -> Response:
    """The ids of the cases to predict."""

    def write(folder: Path) -> Path:
        labelled.write_cases(path := folder / f"{words_of(request)('Cases')}.csv")
        return path

    return download(hosting, write)


@router.get("/{track}/{set_name}/labels")
def download_labels(labelled: NamedSet, account: Caller, hosting: Host) -> Response:
    """The current package. Only a manager gets a test set's."""
    if labelled.is_test and not access.sees_test_cases(account):
        raise Forbidden(Message("Your role does not allow this."))

    def write(folder: Path) -> Path:
        labelled.write_labels(path := folder / f"{labelled.package.name}.zip")
        return path

    return download(hosting, write)
