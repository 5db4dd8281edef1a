"""Prefect: the flow on an embedded server, or the schedules on a real one."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from lesionscore.errors import Failure
from lesionscore.repository.operations.alerts import bypass_proxy_for_loopback
from lesionscore.repository.storage.checkout import Checkout

LOOPBACK = "127.0.0.1"
STARTUP_SECONDS = 180
FLOWS = ("rescore", "watch_examples")


def _configure(home: Path, auth: str | None) -> None:
    """Prefect reads its settings at import. Its home is the repository's, so no profile sends data elsewhere."""
    home.mkdir(0o700, parents=True, exist_ok=True)
    bypass_proxy_for_loopback()
    os.environ.update(PREFECT_HOME=str(home), PREFECT_PROFILES_PATH=str(home / "profiles.toml"))
    os.environ.update(
        PREFECT_SERVER_API_HOST=LOOPBACK, PREFECT_SERVER_CORS_ALLOWED_ORIGINS=f"http://{LOOPBACK}"
    )
    os.environ.update(
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        PREFECT_UI_STATIC_DIRECTORY=str(home / "ui"),
    )
    if auth:
        os.environ.update(PREFECT_SERVER_API_AUTH_STRING=auth, PREFECT_API_AUTH_STRING=auth)


def _flow(name: str) -> Any:
    from prefect.flows import load_flow_from_entrypoint

    return load_flow_from_entrypoint(f"flows/{name}.py:{name}")


@contextmanager
def flow_runner(checkout: Checkout) -> Iterator[Callable[[], None]]:
    """Runs the flow: on the server that PREFECT_API_URL names, or on an embedded one that starts meanwhile."""
    url = os.environ.get("PREFECT_API_URL")
    _configure(checkout.state / "prefect-embedded", None if url else f"run:{secrets.token_hex(16)}")
    os.environ.update(
        PREFECT_SERVER_EPHEMERAL_ENABLED="true",
        PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS=str(STARTUP_SECONDS),
    )
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
    from prefect.server.api.server import SubprocessASGIServer

    with ThreadPoolExecutor(1) as background:
        ready = background.submit(
            partial(_wait_for, url, 5) if url else SubprocessASGIServer().start
        )

        def run() -> None:
            print("Starting the Prefect flow…", file=sys.stderr)
            try:
                ready.result()
            except RuntimeError as error:
                raise Failure(
                    f"Prefect's embedded server did not start: {error}\n`run --direct` needs none."
                ) from None
            with chdir(checkout.root):
                _flow("rescore")()

        yield run


def _wait_for(url: str, seconds: float, server: "subprocess.Popen[bytes] | None" = None) -> None:
    import httpx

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
                f"The Prefect server at {url} wants a login. Set PREFECT_API_AUTH_STRING to user:password."
            )
        return
    raise Failure(
        f"The Prefect server at {url} does not answer."
        + (" See .lesionscore/prefect/server.log." if server else "")
    )


@contextmanager
def _own_server(home: Path, port: int) -> Iterator[str]:
    with socket.socket() as probe:
        if probe.connect_ex((LOOPBACK, port)) == 0:
            raise Failure(f"Port {port} is in use. Choose another with --port.")
    url = f"http://{LOOPBACK}:{port}/api"
    os.environ["PREFECT_API_URL"] = url
    command = [
        sys.executable,
        "-m",
        "lesionscore.repository.operations.prefect_server",
        str(os.getpid()),
        str(port),
    ]
    with (
        (home / "server.log").open("wb") as log,
        subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True) as server,
    ):
        try:
            _wait_for(url, STARTUP_SECONDS, server)
            yield url
        finally:
            server.terminate()


def serve(checkout: Checkout, port: int, url: str | None) -> None:
    """Run both schedules until stopped: on the site's server at `url`, or on one started here."""
    home, schedules = checkout.state / "prefect", checkout.params.schedules
    _configure(home, None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if url:
        os.environ["PREFECT_API_URL"] = url
        _wait_for(url, 5)
        _serve_schedules(checkout, schedules)
        return
    login = home / "login"
    if not login.exists():
        login.touch(0o600)
        login.write_text(f"lesionscore:{secrets.token_urlsafe(24)}")
    given = os.environ.get("PREFECT_SERVER_API_AUTH_STRING")
    _configure(home, given or login.read_text())
    with _own_server(home, port) as own_url:
        print(
            f"Prefect is at {own_url.removesuffix('/api')}. "
            f"Its login is in {'PREFECT_SERVER_API_AUTH_STRING' if given else login}.",
            flush=True,
        )
        _serve_schedules(checkout, schedules)


def _serve_schedules(checkout: Checkout, schedules: Any) -> None:
    import prefect
    from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
    from prefect.schedules import Cron, Interval

    with chdir(checkout.root):
        deployments = []
        for name in FLOWS:
            when = getattr(schedules, name)
            try:
                schedule = (
                    Interval(timedelta(seconds=when))
                    if isinstance(when, int)
                    else Cron(when, timezone=schedules.timezone)
                )
                # A run that comes due while the last is still going would only repeat it.
                limit = ConcurrencyLimitConfig(
                    limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
                )
                deployments.append(
                    _flow(name).to_deployment(
                        checkout.root.name, schedule=schedule, concurrency_limit=limit
                    )
                )
            except ValueError as error:
                raise Failure(
                    f"params.yaml: the schedule of {name} cannot be used: {error}"
                ) from None
            print(f"{name}: {when}", flush=True)
        prefect.serve(*deployments, print_starting_message=False)
