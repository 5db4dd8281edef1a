"""Files for programs: the pages' scripts, a read-only Git remote, and a read-only DVC remote."""

import re
import zlib
from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, Response

from lesionscore.api.pages import ASSETS
from lesionscore.errors import NotFound, WrongUsage
from lesionscore.messages import Message
from lesionscore.site.access import Caller, Forbidden, Host
from lesionscore.site.limits import LARGEST_FORM

router = APIRouter(include_in_schema=False)
SWAGGER = Path(str(files("fastapi_swagger.resources")))
STATIC = {
    path.name: path
    for path in (
        *ASSETS.glob("*.css"),
        *ASSETS.glob("*.js"),
        *ASSETS.glob("scripts/*.js"),
        *Path(__file__).parents[1].glob("static/*"),
        *SWAGGER.glob("swagger-ui*"),
    )
}
SERVICE = "git-upload-pack"
OBJECT = re.compile(r"(?:teams/[^/]+/)?files/md5/([0-9a-f]{2})/([0-9a-f]{30}(?:\.dir)?)")


@router.get("/static/{name}")
def static_file(name: str) -> Response:
    """A style or a script."""
    if name not in STATIC:
        raise NotFound(Message("There is no such page."))
    return FileResponse(STATIC[name], headers={"Cache-Control": "no-cache"})


@router.get("/git/info/refs")
def git_refs(hosting: Host, service: str = "") -> Response:
    """The first step of a clone or a fetch."""
    if service != SERVICE:
        raise Forbidden(
            Message("This Git remote is read-only. Send your work with `lesionscore submit`.")
        )
    greeting = f"# service={SERVICE}\n"
    body = f"{len(greeting) + 4:04x}{greeting}0000".encode() + hosting.git_answer()
    return Response(body, media_type=f"application/x-{SERVICE}-advertisement")


@router.post(f"/git/{SERVICE}")
async def git_pack(request: Request, hosting: Host) -> Response:
    """The commits that a clone lacks."""
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > LARGEST_FORM:
            raise WrongUsage(Message("The request is too large."))
    if request.headers.get("content-encoding") == "gzip":
        try:
            body = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(body, LARGEST_FORM)
        except zlib.error:
            raise WrongUsage(Message("The request is not valid.")) from None
    answer = await run_in_threadpool(hosting.git_answer, body)
    return Response(answer, media_type=f"application/x-{SERVICE}-result")


@router.api_route("/dvc/{path:path}", methods=["GET", "HEAD"])
def dvc_object(path: str, account: Caller, hosting: Host) -> Response:
    """The caller's team decides what is given, whatever prefix the path has."""
    found = OBJECT.fullmatch(path)
    if not found:
        raise NotFound(Message("There is no such object."))
    file = hosting.objects.path(account.team, found[1] + found[2])
    return FileResponse(file, media_type="application/octet-stream")
