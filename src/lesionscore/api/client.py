"""`submit`: sending a package or a submission to a site."""

import json
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, Unpack
from urllib.parse import quote, urlsplit

from lesionscore.api.places import Place
from lesionscore.errors import Failure, Problem, Rejected, WrongUsage
from lesionscore.formats.archives import write_zip
from lesionscore.formats.files import listing
from lesionscore.formats.nnunet import ignore_label_beside
from lesionscore.inputs.options import PLACES, PlainFiles, as_json, place, stated
from lesionscore.language import requested_words
from lesionscore.messages import Message, joined
from lesionscore.progress import tracked

LOOPBACK = ("127.0.0.1", "localhost", "::1")
ANSWER_SECONDS = 120
POLL_SECONDS = 0.3
PATIENCE_SECONDS = 60
CHUNK_BYTES = 2**20
SOURCE = "source"
GATEWAY_FAULTS = (502, 503, 504)
RETRY_AFTER_SECONDS = (1, 3, 10)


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


class _BadGateway(_Unreachable):
    """A proxy answered in the site's place."""


def _failure(answer: Mapping[str, Any]) -> Failure:
    if answer.get("problems"):
        return Rejected(Problem(**problem) for problem in answer["problems"])
    failure = Failure("\n".join(filter(None, [answer["message"], answer.get("server_fault")])))
    failure.exit_status = answer.get("exit_status") or 1
    return failure


class _Site:
    def __init__(self, address: str, token: str, *, is_patient: bool) -> None:
        parts = urlsplit(address)
        if not (parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in LOOPBACK)):
            raise WrongUsage(
                Message("Give the site's address with https://, so that the token stays secret.")
            )
        if not (token.isascii() and token.strip().isprintable() and token.strip()):
            raise WrongUsage(
                Message("Set LESIONSCORE_TOKEN to the token of your account on the site.")
            )
        self.address = address.rstrip("/")
        self._token = token.strip()
        self._is_patient = is_patient
        # A proxy would read the token of a plain request. With https, it only carries the TLS.
        proxies = urllib.request.ProxyHandler({} if parts.hostname in LOOPBACK else None)
        self._opener = urllib.request.build_opener(_NoRedirects, proxies)

    def call(
        self, method: str, path: str, body: Any = None, headers: Mapping[str, str] | None = None
    ) -> Any:
        """The JSON of the site's answer."""
        all_headers = {"Authorization": f"Bearer {self._token}", **(headers or {})}
        all_headers |= {"X-Retell": "1", "Accept-Language": requested_words().language}
        if isinstance(body, dict):
            body = json.dumps(body).encode()
            all_headers["Content-Type"] = "application/json"
        request = urllib.request.Request(
            f"{self.address}/api/{path}", body, all_headers, method=method
        )
        try:
            try:
                answer = self._opener.open(request, timeout=ANSWER_SECONDS)
            except urllib.error.HTTPError as refused:
                raise self._refusal(refused) from None
            with answer:
                return json.load(answer)
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise Failure(
                    Message(
                        "The site's certificate is not trusted: {cause}. Set "
                        "SSL_CERT_FILE to the PEM file of the authority that signed it.",
                        cause=cause.verify_message,
                    )
                ) from None
            raise _Unreachable(
                Message(
                    "The site at {address} does not answer: {cause}",
                    address=self.address,
                    cause=cause,
                )
            ) from None
        except (ValueError, KeyError, AttributeError):
            raise Failure(
                Message(
                    "{address} is not a lesionscore site. Check the address.", address=self.address
                )
            ) from None

    def _refusal(self, refused: urllib.error.HTTPError) -> Failure:
        """The site answers in JSON. A proxy in front of it answers with a page of its own."""
        if refused.headers.get_content_type() == "application/json":
            return _failure(json.load(refused))
        if refused.code in GATEWAY_FAULTS:
            return _BadGateway(
                Message(
                    "A proxy cannot reach the site at {address} (status {code}).",
                    address=self.address,
                    code=refused.code,
                )
            )
        if refused.code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            return Failure(
                Message(
                    "A proxy in front of the site refuses a file of this size (status 413). Ask "
                    "whoever runs the site to raise the proxy's limit."
                )
            )
        return Failure(
            Message(
                "{address} answers with status {code}, and not as a lesionscore site does. Check "
                "the address, and any proxy.",
                address=self.address,
                code=refused.code,
            )
        )

    def retried(self, call: Callable[[], Any]) -> Any:
        """A call's answer. It is tried again while a proxy cannot reach the site."""
        for seconds in RETRY_AFTER_SECONDS:
            try:
                return call()
            except _BadGateway:
                time.sleep(seconds)
        return call()

    def send(self, upload: Any, *, uses_look: bool) -> Any:
        """Hand an upload to the gates. A proxy may lose the answer to a request that arrived."""
        address = f"uploads/{upload['id']}"

        def once() -> Any:
            now = self.call("GET", address)
            if now["state"] != upload["state"]:
                return now
            return self.call("POST", f"{address}/send", {"uses_look": uses_look})

        return self.after(self.retried(once), "waiting", "checking")

    def after(self, upload: Any, *states: str) -> Any:
        """The upload, once it is in none of these states. A restart of the site loses nothing."""
        answered = time.monotonic()
        while upload["state"] in states:
            if upload["state"] == "waiting" and upload["message"] and not self._is_patient:
                page = f"{self.address}/uploads/{upload['id']}"
                lines = (
                    upload["message"],
                    upload["server_fault"],
                    Message("Its score will be at {page}", page=page),
                )
                raise Failure(joined("\n", filter(None, lines)))
            time.sleep(POLL_SECONDS)
            try:
                upload = self.call("GET", f"uploads/{upload['id']}")
                answered = time.monotonic()
            except _Unreachable as silence:
                if time.monotonic() > answered + PATIENCE_SECONDS:
                    raise Failure(
                        Message(
                            "{silence}\nIt has the upload, and will go on with it.", silence=silence
                        )
                    ) from None
        return upload


def _files_at(path: Path, room: str) -> dict[str, Path]:
    if path.is_dir():
        return {f"{room}/{path.name}/{name}": file for name, file in listing(path).items()}
    if not path.is_file():
        raise WrongUsage(Message("There is no {path}. Check the path.", path=path))
    return {f"{room}/{path.name}": path}


@contextmanager
def _packed(path: Path, options: PlainFiles) -> Iterator[tuple[Path, dict[str, Any]]]:
    """One file to send, and what the site needs to know of it.

    Where options name further files, each goes into the zip too, in a folder of its own.
    """
    if not path.exists():
        raise WrongUsage(
            Message(
                "There is no {path}. Give a package or a submission, as a folder or a zip.",
                path=path,
            )
        )
    path = path.resolve()
    if path.is_dir() and "ignore" not in options and (ignore := ignore_label_beside(path)):
        options = options | PlainFiles(ignore=ignore)
    further = {name: file for name in PLACES if (file := place(options, name))}
    inside = {name: f"{name}/{file.name}" for name, file in further.items()}
    about: dict[str, Any] = {"plain": as_json({**options, **inside})}
    if path.is_file() and not further:
        yield path, about
        return
    files = _files_at(path, SOURCE) if further else listing(path)
    for option, file in further.items():
        files |= _files_at(file, option)
        about["source"] = f"{SOURCE}/{path.name}"
    name = path.name.lstrip(".")
    with TemporaryDirectory(prefix="lesionscore-") as scratch:
        write_zip(Path(scratch, f"{name}.zip"), name, files)
        yield Path(scratch, f"{name}.zip"), about


def _chunks(file: BinaryIO, size: int) -> Iterator[bytes]:
    file.seek(0)
    count = -(-size // CHUNK_BYTES)
    return (file.read(CHUNK_BYTES) for _ in tracked(range(count), count, "Uploading"))


def submit(
    path: Place,
    *,
    site: str,
    token: str,
    confirm_look: Callable[[str], bool] = lambda question: False,
    wait: bool = False,
    reason: str | None = None,
    seal: bool = False,
    set: str | None = None,
    **options: Unpack[PlainFiles],
) -> Submitted:
    """Send a folder, a file or a zip through a site's gates, and raise what `push` would raise.

    A test submission is pushed only if `confirm_look` agrees to use up a look. With `wait`, it
    returns once the score is there. The `options` are those of `push`, and `set` is `set_name`.
    """
    server = _Site(site, token, is_patient=wait)
    with _packed(Path(path), stated(options)) as (archive, about), archive.open("rb") as file:
        size = archive.stat().st_size
        new = {"name": archive.name, "bytes": size, "reason": reason, "seal": seal, "set": set}
        new |= about
        upload = server.retried(lambda: server.call("POST", "uploads", new))
        address = f"uploads/{upload['id']}"
        headers = {"Content-Length": str(size), "X-File-Name": quote(archive.name)}
        server.retried(lambda: server.call("PUT", f"{address}/file", _chunks(file, size), headers))
    upload = server.send(upload, uses_look=False)
    if upload["state"] == "confirm":
        if not confirm_look(
            joined(
                "\n", [Message("This is {title}.", title=upload["title"]), *upload["about_look"]]
            )
        ):
            server.call("DELETE", address)
            raise WrongUsage(
                Message("Nothing was pushed, and no look at the test set has been used.")
            )
        upload = server.send(upload, uses_look=True)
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
        f"{server.address}/{address}",
        score,
    )
