"""The acceptance document, a model's shift, and reader studies."""

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote

from fastapi import APIRouter, File, Form, Request, UploadFile
from fastapi.responses import HTMLResponse, Response

from lesionscore import api
from lesionscore.api.evidence import study_page
from lesionscore.api.files import listing, write_zip
from lesionscore.api.hosting import ResultPlace
from lesionscore.errors import refusal
from lesionscore.language import Words
from lesionscore.messages import Message
from lesionscore.site import access
from lesionscore.site.access import Caller, Host
from lesionscore.site.pages import download, page, report_address, saved_as, words_of
from lesionscore.site.routes.scores import REPORT_POLICY

if TYPE_CHECKING:
    from lesionscore.api.types import ReaderStudy

router = APIRouter(include_in_schema=False)
Text = Annotated[str, Form()]
Number = Annotated[float | None, Form(allow_inf_nan=False)]
Table = Annotated[UploadFile | None, File()]


def _shown(request: Request, document: str, back: str) -> HTMLResponse:
    bar = page(request, "document_bar.html", back=back)
    text = re.sub("<body[^>]*>", lambda body: body[0] + bytes(bar.body).decode(), document, count=1)
    return HTMLResponse(text, headers={"Content-Security-Policy": REPORT_POLICY})


@router.get("/acceptance/{result_path:path}")
def acceptance(request: Request, result_path: str, account: Caller, hosting: Host) -> Response:
    """The verdicts on the registered targets, to print and sign."""
    place = ResultPlace.at(result_path)
    is_manager = access.sees_test_cases(account)
    document = hosting.insights.acceptance(place, words_of(request), is_manager=is_manager)
    return _shown(request, document, report_address(place.path))


@router.get("/shift/{result_path:path}")
def shift_page(
    request: Request,
    result_path: str,
    hosting: Host,
    by: str | None = None,
    within: str = "",
    baseline: str = "",
) -> Response:
    """The form, or what it asks for."""
    place = ResultPlace.at(result_path)
    if by is None:
        return page(request, "shift.html", place=place, **hosting.insights.shift_choices(place))
    document = hosting.insights.shift(place, words_of(request), by, within, baseline)
    return _shown(request, document, f"/shift/{quote(place.path)}")


@router.get("/readers")
def readers_page(request: Request) -> Response:
    """The form of a reader study."""
    return page(request, "readers.html")


def _as_paper(study: "ReaderStudy", say: Words, folder: Path) -> Path:
    name = say("manuscript")
    api.paper(study, folder / name, lang=say.language)
    write_zip(folder / f"{name}.zip", name, listing(folder / name))
    return folder / f"{name}.zip"


@router.post("/readers")
def study_readers(
    request: Request,
    hosting: Host,
    cases: UploadFile,
    ratings: Table = None,
    lesions: Table = None,
    standalone: Text = "",
    baseline: Text = "",
    encoding: Text = "",
    margin: Number = None,
    threshold: Number = None,
    model_threshold: Number = None,
    power: Number = None,
    ours: Annotated[list[str], Form()] = [],  # noqa: B006
    theirs: Annotated[list[str], Form()] = [],  # noqa: B006
    paper: Annotated[bool, Form()] = False,
) -> Response:
    """Its page, or a manuscript's files. Nothing of the tables is kept."""
    say = words_of(request)
    with hosting.scratch() as folder:
        paths = {}
        for name, file in {"cases": cases, "ratings": ratings, "lesions": lesions}.items():
            if file and file.filename:
                if Path(file.filename).suffix.lower() == ".zip":
                    raise refusal(file.filename, Message("it is no table"), Message("unpack it"))
                (folder / name).mkdir()
                paths[name] = saved_as(file, folder / name)
        study = api.readers(
            paths.get("cases", folder / "cases.csv"),
            paths.get("ratings"),
            lesions=paths.get("lesions"),
            standalone=standalone.strip() or None,
            baseline=baseline.strip() or None,
            margin=margin,
            threshold=threshold,
            model_threshold=model_threshold,
            power=power,
            encoding=encoding or None,
            columns={own: header for own, header in zip(ours, theirs, strict=False) if header},
        )
    if paper:
        return download(hosting, partial(_as_paper, study, say))
    return _shown(request, study_page(study, say), "/readers")
