"""The process in which Prefect runs.

Start it as `python -m … PARENT FAILURE_FILE rescore`, or end with `serve PORT URL`.
It is ours, so it may set its environment. Its working directory is the repository.
"""

import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import httpx

from lesionscore.errors import Failure, describe
from lesionscore.execution import end_with
from lesionscore.installation import show_log, tune_process
from lesionscore.repository.operations.flows import GO
from lesionscore.repository.storage.checkout import Checkout

log = logging.getLogger("lesionscore.prefect")

LOOPBACK = "127.0.0.1"
STARTUP_SECONDS = 180
ANSWER_SECONDS = 5
FLOWS = ("rescore", "watch_examples")


def _configure(home: Path, login: str | None) -> None:
    """Prefect reads its settings at import. With a home of its own, no profile sends data away."""
    home.mkdir(0o700, parents=True, exist_ok=True)
    os.environ.update(
        PREFECT_HOME=str(home),
        PREFECT_PROFILES_PATH=str(home / "profiles.toml"),
        PREFECT_SERVER_API_HOST=LOOPBACK,
        PREFECT_SERVER_CORS_ALLOWED_ORIGINS=f"http://{LOOPBACK}",
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        PREFECT_UI_STATIC_DIRECTORY=str(home / "ui"),
    )
    if login:
        os.environ.update(PREFECT_SERVER_API_AUTH_STRING=login, PREFECT_API_AUTH_STRING=login)


def _flow(name: str) -> Any:
    from prefect.flows import load_flow_from_entrypoint

    return load_flow_from_entrypoint(f"flows/{name}.py:{name}")


def _rescore(checkout: Checkout, parent: int) -> None:
    """On the server that PREFECT_API_URL names, or else on an embedded one."""
    url = os.environ.get("PREFECT_API_URL")
    _configure(checkout.state / "prefect-embedded", None if url else f"run:{secrets.token_hex(16)}")
    os.environ.update(
        PREFECT_SERVER_EPHEMERAL_ENABLED="true",
        PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS=str(STARTUP_SECONDS),
    )
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
    from prefect.server.api.server import SubprocessASGIServer

    server = SubprocessASGIServer()
    end_with(parent, server.stop)
    with ThreadPoolExecutor(1) as background:
        if url:
            ready = background.submit(_wait_for, url, ANSWER_SECONDS)
        else:
            ready = background.submit(server.start)
        if sys.stdin.readline() != GO:
            return
        try:
            ready.result()
        except RuntimeError as error:
            raise Failure(
                f"Prefect's embedded server did not start: {error}\n`run --direct` needs none."
            ) from None
    _flow("rescore")()


def _wait_for(url: str, seconds: float, server: "subprocess.Popen[bytes] | None" = None) -> None:
    user, _, password = os.environ.get("PREFECT_API_AUTH_STRING", "").partition(":")
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and (server is None or server.poll() is None):
        try:
            answer = httpx.get(
                f"{url.rstrip('/')}/admin/version", auth=(user, password) if user else None
            )
        except httpx.HTTPError:
            time.sleep(0.5)
            continue
        if answer.status_code == httpx.codes.UNAUTHORIZED:
            raise Failure(
                f"The Prefect server at {url} wants a login. "
                "Set PREFECT_API_AUTH_STRING to user:password."
            )
        return
    where_to_look = " See .lesionscore/prefect/server.log." if server else ""
    raise Failure(f"The Prefect server at {url} does not answer.{where_to_look}")


@contextmanager
def _own_server(home: Path, port: int) -> Iterator[str]:
    with socket.socket() as probe:
        if probe.connect_ex((LOOPBACK, port)) == 0:
            raise Failure(f"Port {port} is in use. Choose another with --port.")
    url = os.environ["PREFECT_API_URL"] = f"http://{LOOPBACK}:{port}/api"
    module = "lesionscore.repository.operations.prefect_server"
    command = [sys.executable, "-m", module, str(os.getpid()), str(port)]
    with (
        (home / "server.log").open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True) as server,
    ):
        try:
            _wait_for(url, STARTUP_SECONDS, server)
            yield url
        finally:
            server.terminate()


def _serve(checkout: Checkout, port: int, url: str) -> None:
    home = checkout.state / "prefect"
    _configure(home, None)
    # Each scheduled run then shows our log in Prefect.
    os.environ.setdefault("PREFECT_LOGGING_EXTRA_LOGGERS", "lesionscore.repository")
    if url:
        os.environ["PREFECT_API_URL"] = url
        _wait_for(url, ANSWER_SECONDS)
        _serve_schedules(checkout)
        return
    login_file = home / "login"
    site_login = os.environ.get("PREFECT_SERVER_API_AUTH_STRING")
    if not login_file.exists():
        login_file.touch(0o600)
        login_file.write_text(f"lesionscore:{secrets.token_urlsafe(24)}")
    _configure(home, site_login or login_file.read_text())
    with _own_server(home, port) as own_url:
        place = "PREFECT_SERVER_API_AUTH_STRING" if site_login else login_file
        log.info("Prefect is at %s. Its login is in %s.", own_url.removesuffix("/api"), place)
        _serve_schedules(checkout)


def _serve_schedules(checkout: Checkout) -> None:
    import prefect
    from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
    from prefect.schedules import Cron, Interval

    schedules = checkout.params.schedules
    deployments = []
    # A run that comes due while the last one is still going would only repeat it.
    limit = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)
    for name in FLOWS:
        when = getattr(schedules, name)
        try:
            is_seconds = isinstance(when, int)
            schedule = (
                Interval(timedelta(seconds=when))
                if is_seconds
                else Cron(when, timezone=schedules.timezone)
            )
            deployments.append(
                _flow(name).to_deployment(
                    checkout.root.name, schedule=schedule, concurrency_limit=limit
                )
            )
        except ValueError as error:
            raise Failure(f"params.yaml: the schedule of {name} cannot be used: {error}") from None
        log.info("%s: %s", name, when)
    prefect.serve(*deployments, print_starting_message=False)


def main(parent: str, failure_file: str, job: str, port: str = "", url: str = "") -> None:
    """Run the job. A failure's message goes to `failure_file`, for the parent to show."""
    tune_process()
    show_log()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            if job == "serve":
                end_with(int(parent))
                _serve(Checkout(Path.cwd()), int(port), url)
            else:
                _rescore(Checkout(Path.cwd()), int(parent))
            return
        sys.exit(0 if job == "serve" else 1)
    except (Failure, OSError, MemoryError) as error:
        Path(failure_file).write_text(describe(error), "utf-8")
        sys.exit(getattr(error, "exit_status", 1))


if __name__ == "__main__":
    main(*sys.argv[1:])
