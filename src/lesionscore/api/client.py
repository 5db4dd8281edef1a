"""`submit`: sending a package or a submission to a site. It needs only the standard library."""

import json
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO
from urllib.parse import quote, urlsplit
from zipfile import ZipFile

from lesionscore.api.places import Place
from lesionscore.errors import Failure, Problem, Rejected, WrongUsage
from lesionscore.formats.files import listing
from lesionscore.progress import tracked

LOOPBACK = ("127.0.0.1", "localhost", "::1")
ANSWER_SECONDS, POLL_SECONDS, PATIENCE_SECONDS = 120, 0.3, 60
CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class Submitted:
    """What the site made of an upload. `voiding` lists its invalid cases.

    Once a submission is scored, `score` is its entry in the site's `/api/results`.
    """

    title: str
    state: str
    message: str
    voiding: list[Problem]
    notes: list[str]
    page: str  # where to follow it in a browser
    score: dict[str, Any] | None


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would carry the token to another address."""

    def redirect_request(self, *_: Any) -> None:
        return None


class _Unreachable(Failure):
    """The site gave no answer."""


def _failure(answer: Mapping[str, Any]) -> Failure:
    if answer.get("problems"):
        return Rejected(Problem(**problem) for problem in answer["problems"])
    failure = Failure(answer["message"])
    failure.exit_status = answer.get("exit_status") or 1
    return failure


class _Site:
    def __init__(self, address: str, token: str, *, is_patient: bool) -> None:
        parts = urlsplit(address)
        if not (parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in LOOPBACK)):
            raise WrongUsage(
                "Give the site's address with https://, so that the token stays secret."
            )
        if not (token.isascii() and token.strip().isprintable() and token.strip()):
            raise WrongUsage("Set LESIONSCORE_TOKEN to the token of your account on the site.")
        self.address, self._token = address.rstrip("/"), token.strip()
        self._is_patient = is_patient

    def call(
        self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> Any:
        """The JSON of the site's answer."""
        own = {"Authorization": f"Bearer {self._token}", **(headers or {})}
        if isinstance(body, dict):
            body, own["Content-Type"] = json.dumps(body).encode(), "application/json"
        request = urllib.request.Request(f"{self.address}/api/{path}", body, own, method=method)
        try:
            try:
                answer = urllib.request.build_opener(_NoRedirects).open(
                    request, timeout=ANSWER_SECONDS
                )
            except urllib.error.HTTPError as refused:
                raise _failure(json.load(refused)) from None
            with answer:
                return json.load(answer)
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise Failure(
                    f"The site's certificate is not trusted: {cause.verify_message}. "
                    "Set SSL_CERT_FILE to the PEM file of the authority that signed it."
                ) from None
            raise _Unreachable(f"The site at {self.address} does not answer: {cause}") from None
        except (ValueError, KeyError, AttributeError):
            raise Failure(f"{self.address} is not a lesionscore site. Check the address.") from None

    def after(self, upload: Any, *states: str) -> Any:
        """The upload, once it is in none of these states. A restart of the site loses nothing."""
        answered = time.monotonic()
        while upload["state"] in states:
            if upload["state"] == "waiting" and upload["message"] and not self._is_patient:
                page = f"{self.address}/uploads/{upload['id']}"
                raise Failure("\n".join([upload["message"], f"Its score will be at {page}"]))
            time.sleep(POLL_SECONDS)
            try:
                upload, answered = self.call("GET", f"uploads/{upload['id']}"), time.monotonic()
            except _Unreachable as silence:
                if time.monotonic() > answered + PATIENCE_SECONDS:
                    raise Failure(
                        f"{silence}\nIt has the upload, and will go on with it."
                    ) from None
        return upload


@contextmanager
def _zipped(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise WrongUsage(
            f"There is no {path}. Give a package or a submission, as a folder or a zip."
        )
    if path.is_file():
        yield path
        return
    name = path.resolve().name.lstrip(".")
    with TemporaryDirectory(prefix="lesionscore-") as scratch:
        with ZipFile(Path(scratch, f"{name}.zip"), "w", strict_timestamps=False) as archive:
            for member, file in listing(path).items():
                archive.write(file, f"{name}/{member}")
        yield Path(scratch, f"{name}.zip")


def _chunks(file: BinaryIO, size: int) -> Iterator[bytes]:
    count = -(-size // CHUNK_BYTES)
    return (file.read(CHUNK_BYTES) for _ in tracked(range(count), count, "Uploading"))


def submit(
    path: Place,
    *,
    site: str,
    token: str,
    confirm_look: Callable[[str], bool] = lambda question: False,
    wait: bool = False,
    **options: str | bool | None,
) -> Submitted:
    """Send a folder or a zip through a site's gates, and raise what `push` would raise.

    A test submission is pushed only if `confirm_look` agrees to use up a look. With `wait`, it
    returns once the score is there. The `options` are reason, team, model, set, zip_encoding
    and seal.
    """
    server = _Site(site, token, is_patient=wait)
    with _zipped(Path(path)) as archive, archive.open("rb") as file:
        size = archive.stat().st_size
        upload = server.call("POST", "uploads", {"name": archive.name, "bytes": size, **options})
        own = f"uploads/{upload['id']}"
        headers = {"Content-Length": str(size), "X-File-Name": quote(archive.name)}
        server.call("PUT", f"{own}/file", _chunks(file, size), headers)
    upload = server.after(server.call("POST", f"{own}/send", {}), "waiting", "checking")
    if upload["state"] == "confirm":
        if not confirm_look(f"This uses up look {upload['look']} of {upload['title']}."):
            server.call("DELETE", own)
            raise WrongUsage("Nothing was pushed, and no look at the test set has been used.")
        sent = server.call("POST", f"{own}/send", {"uses_look": True})
        upload = server.after(sent, "waiting", "checking")
    if upload["exit_status"]:
        raise _failure(upload)
    if wait:
        upload = server.after(upload, "queued", "scoring")
    voiding = [Problem(**problem) for problem in upload["problems"]]
    scores = server.call("GET", "results") if upload["state"] == "scored" else []
    score = next((each for each in scores if each["result"] == upload["result"]), None)
    return Submitted(
        upload["title"],
        upload["state"],
        upload["message"],
        voiding,
        upload["notes"],
        f"{server.address}/{own}",
        score,
    )
