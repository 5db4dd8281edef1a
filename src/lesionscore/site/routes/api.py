"""The API for scripts, and the page that describes it."""

from typing import Annotated, Any
from urllib.parse import unquote

import anyio
import msgspec
from fastapi import APIRouter, Depends, Header, Request
from fastapi.concurrency import contextmanager_in_threadpool, run_in_threadpool
from fastapi.responses import JSONResponse, Response
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field
from starlette.requests import ClientDisconnect

from lesionscore.api.hosting import Account, Options, ResultPlace, Role, State, Upload
from lesionscore.errors import Problem, WrongUsage
from lesionscore.messages import Message, in_english
from lesionscore.site import access
from lesionscore.site.access import Caller, Host, OwnUpload
from lesionscore.site.pages import page, words_for_program

# `access.authorise` checks the token. This only tells the OpenAPI page to ask for it.
router = APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))])
Name = Annotated[str | None, Field(max_length=500)]


class Identity(BaseModel):
    """The caller's account."""

    name: str
    role: Role
    team: str | None


class Value(BaseModel):
    """A metric's value, with its 95% interval and, but for a test set, the size of its sample."""

    value: float | None
    ci_low: float | None
    ci_high: float | None
    n: int | None


class Score(BaseModel):
    """One model's aggregates. `headline` names the metric that ranks it."""

    result: str
    track: str
    set: str
    team: str
    model: str
    package: str | None
    status: str
    headline: str | None
    counts: dict[str, int]
    metrics: dict[str, Value]


class PastScore(BaseModel):
    """A recorded score's headline. `changed` is null for a model's first."""

    rev: str
    time: str
    result: str
    package: str | None
    metric: str | None
    value: float | None
    changed: list[str] | None


class NewUpload(BaseModel):
    """The name of a zip, a folder or a file, with the options of `push`.

    `plain` holds the options for plain files by their names in Python, such as `track`. One that
    names a further file gives its path inside the upload, and `source` then gives the main one's.

    With `preview`, it waits in the state `unclear` or `confirm`, for its page. An upload that has
    not been sent, with the same `fingerprint` and options, is given in the place of a new one.
    """

    name: Annotated[str, Field(max_length=500)]
    bytes: Annotated[int, Field(ge=0)] = 0
    reason: Name = None
    team: Name = None
    model: Name = None
    set: Name = None
    zip_encoding: Name = None
    seal: bool = False
    plain: dict[str, Any] = {}
    source: Name = None
    preview: bool = False
    images: bool = False
    fingerprint: Name = None


class Arrived(BaseModel):
    """The files that are `whole` or, with an `X-File-Name`, the `bytes` of that file's pieces."""

    whole: list[str] = []
    bytes: int = 0


class Sending(BaseModel):
    """A test submission waits in the state `confirm`, until it is sent with `uses_look`."""

    uses_look: bool = False


class UploadStatus(BaseModel):
    """What has become of an upload. Once the gates answer, it has the `exit_status` of `push`.

    `result` is a submission's name in the list of results. `about_look` says which look it uses,
    and how many cases are missing or invalid. Only a manager is told of a `server_fault`.
    """

    id: str
    time: str
    name: str
    state: State
    title: str
    result: Annotated[str | None, Field(validation_alias="unit")]
    look: int | None
    about_look: list[str]
    exit_status: int | None
    message: str
    problems: list[Problem]
    notes: list[str]
    server_fault: str
    has_passed: bool
    has_early_score: bool


def _status(request: Request, upload: Upload, account: Account) -> UploadStatus:
    fields = msgspec.to_builtins(upload, enc_hook=words_for_program(request).message)
    status = UploadStatus.model_validate(fields | {"has_early_score": bool(upload.early_score)})
    if upload.state == "cancelled":
        status.message = words_for_program(request)("It was cancelled.")
    if account.role != "manager":
        status.server_fault = ""
    return status


@router.get("/me")
def who_am_i(account: Caller) -> Identity:
    """The account that holds the token."""
    return Identity(name=account.name, role=account.role, team=account.team)


@router.get("/results", response_model=list[Score])
def list_results(hosting: Host) -> Response:
    """The current scores. They hold no case and no subgroup."""
    rows = []
    for result_path, scores in hosting.overview.scores.items():
        place = ResultPlace.at(result_path)
        names = {"set": place.board.set, "team": place.team, "model": place.model}
        metrics = {
            name: {key: getattr(figure, key) for key in Value.model_fields}
            for name, figure in scores.metrics.items()
        }
        summary: dict[str, Any] = {
            key: getattr(scores, key) for key in ("track", "status", "headline", "counts")
        }
        rows.append(
            {
                "result": result_path,
                **names,
                "package": scores.provenance.package,
                **summary,
                "metrics": metrics,
            }
        )
    return Response(msgspec.json.encode(rows, enc_hook=in_english), media_type="application/json")


@router.get("/history")
def list_history(hosting: Host) -> list[PastScore]:
    """Every recorded score, newest first. `rev` is the revision to check out and reproduce."""
    return [
        PastScore(
            rev=entry.rev,
            time=entry.time,
            result=entry.result_path,
            package=entry.package,
            metric=entry.headline,
            value=entry.metrics[entry.headline].value if entry.headline else None,
            changed=changed,
        )
        for entry, changed in hosting.overview.history
    ]


@router.get("/uploads")
def list_uploads(request: Request, account: Caller, hosting: Host) -> list[UploadStatus]:
    """Your team's uploads, oldest first."""
    return [
        _status(request, each, account)
        for each in hosting.uploads.find()
        if access.sees_upload(account, each)
    ]


@router.post("/uploads")
def begin_upload(request: Request, new: NewUpload, account: Caller, hosting: Host) -> UploadStatus:
    """Begin an upload. Then put its files, and send it."""
    given = {
        key: value for key, value in new.model_dump(exclude={"name", "bytes"}).items() if value
    }
    options = Options(**given)
    hosting.check_options(options)
    access.check_options(account, options)
    hosting.uploads.check_size(new.bytes)
    if unfinished := hosting.uploads.cut_off(account, new.name, options):
        return _status(request, unfinished, account)
    request.app.state.limiter.upload(account.name)
    return _status(request, hosting.uploads.begin(account, new.name, options), account)


@router.put("/uploads/{upload_id}/file")
async def add_file(
    request: Request,
    upload: OwnUpload,
    hosting: Host,
    x_file_name: Annotated[str, Header()],
    content_length: Annotated[int, Header(ge=0, include_in_schema=False)],
    x_file_offset: Annotated[int, Header(ge=0)] = 0,
    x_file_size: Annotated[int | None, Header(ge=0)] = None,
) -> dict[str, int]:
    """The body is one file. `X-File-Name` is the zip's name or FOLDER/path, percent-encoded.

    To send a file in pieces, give each its `X-File-Offset` and the whole file's `X-File-Size`.
    """
    name = unquote(x_file_name)
    async with contextmanager_in_threadpool(
        hosting.uploads.room_for(upload.id, content_length)
    ) as partial:
        try:
            async with await anyio.open_file(partial, "wb") as file:
                async for chunk in request.stream():
                    await file.write(chunk)
        except ClientDisconnect:
            raise WrongUsage(Message("The file did not arrive whole.")) from None
        await run_in_threadpool(
            hosting.uploads.keep, upload.id, name, partial, x_file_offset, x_file_size
        )
    return {"bytes": content_length}


@router.get("/uploads/{upload_id}/files")
def list_files(
    upload: OwnUpload, hosting: Host, x_file_name: Annotated[str, Header()] = ""
) -> Arrived:
    """To go on with an upload that was cut off."""
    if upload.state != "receiving":
        return Arrived()
    if x_file_name:
        return Arrived(bytes=hosting.uploads.bytes_of(upload, unquote(x_file_name)))
    return Arrived(whole=hosting.uploads.arrived(upload))


@router.post("/uploads/{upload_id}/send")
def send_upload(
    request: Request, upload: OwnUpload, sending: Sending, account: Caller, hosting: Host
) -> UploadStatus:
    """Hand an upload to the gates. Once this has answered, the upload is never lost."""
    return _status(request, hosting.uploads.send(upload.id, uses_look=sending.uses_look), account)


@router.get("/uploads/{upload_id}")
def read_upload(request: Request, upload: OwnUpload, account: Caller) -> UploadStatus:
    """The gates' answer, and how far the scoring is."""
    return _status(request, upload, account)


@router.delete("/uploads/{upload_id}")
def cancel_upload(upload: OwnUpload, hosting: Host) -> dict[str, str]:
    """Drop an upload, unless it is stored or is being stored."""
    hosting.uploads.cancel(upload.id)
    return {"id": upload.id}


@router.get("/openapi.json", include_in_schema=False)
def api_schema(request: Request) -> Response:
    """This API, as OpenAPI."""
    return JSONResponse(request.app.openapi())


@router.get("/docs", include_in_schema=False)
def api_page(request: Request) -> Response:
    """Swagger UI, from this server's own files."""
    return page(request, "api.html")
