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
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta
from pathlib import Path

import httpx

from lesionscore.errors import Failure, ModelsFailed, describe
from lesionscore.execution import end_with
from lesionscore.installation import show_log, tune_process
from lesionscore.messages import Message
from lesionscore.repository.alerts import health
from lesionscore.repository.alerts.delivering import alert_on_runs
from lesionscore.repository.operations import flow_loading
from lesionscore.repository.operations.flows import GO
from lesionscore.repository.syncing.checkout import Checkout

log = logging.getLogger("lesionscore.prefect")

LOOPBACK = "127.0.0.1"
STARTUP_SECONDS = 180
ANSWER_SECONDS = 5
WATCH_SECONDS = 15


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


def _rescore(checkout: Checkout) -> None:
    """On the server that PREFECT_API_URL names, or else on one that lasts for this run."""
    url = os.environ.get("PREFECT_API_URL")
    home = checkout.state / "prefect-embedded"
    _configure(home, None if url else f"run:{secrets.token_hex(16)}")
    # Our own log is printed already. Only a site's server has anyone to show it to.
    quiet = "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL" if url else "PREFECT_LOGGING_LEVEL"
    os.environ.setdefault(quiet, "CRITICAL")
    with nullcontext() if url else _own_server(home, _free_port(), "embedded") as server:
        import prefect  # noqa: F401 (it loads while the server starts)

        if sys.stdin.readline() == GO:
            _wait_for(os.environ["PREFECT_API_URL"], server)
            flow_loading.load_flow(checkout, "rescore")()


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


def _wait_for(url: str, server: "subprocess.Popen[bytes] | None" = None) -> None:
    user, _, password = os.environ.get("PREFECT_API_AUTH_STRING", "").partition(":")
    deadline = time.monotonic() + (STARTUP_SECONDS if server else ANSWER_SECONDS)
    while time.monotonic() < deadline and (server is None or server.poll() is None):
        try:
            answer = httpx.get(
                f"{url.rstrip('/')}/admin/version", auth=(user, password) if user else None
            )
        except httpx.HTTPError:
            time.sleep(0.2)
            continue
        if answer.status_code == httpx.codes.UNAUTHORIZED:
            raise Failure(
                Message(
                    "The Prefect server at {url} wants a login. Set PREFECT_API_AUTH_STRING to "
                    "user:password.",
                    url=url,
                )
            )
        return
    where_to_look = (
        Message(" See {prefect_home}/server.log.", prefect_home=os.environ["PREFECT_HOME"])
        if server
        else ""
    )
    raise Failure(
        Message(
            "The Prefect server at {url} does not answer.{where_to_look}",
            url=url,
            where_to_look=where_to_look,
        )
    )


@contextmanager
def _own_server(home: Path, port: int, kind: str) -> "Iterator[subprocess.Popen[bytes]]":
    """It ends with this process, even if that is killed."""
    with socket.socket() as probe:
        if probe.connect_ex((LOOPBACK, port)) == 0:
            raise Failure(Message("Port {port} is in use. Choose another with --port.", port=port))
    os.environ["PREFECT_API_URL"] = f"http://{LOOPBACK}:{port}/api"
    module = "lesionscore.repository.operations.prefect_server"
    command = [sys.executable, "-P", "-m", module, str(os.getpid()), str(port), kind]
    with (
        (home / "server.log").open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True) as server,
    ):
        try:
            yield server
        finally:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(ANSWER_SECONDS if kind == "full" else 0)
            server.kill()


def _serve(checkout: Checkout, port: int, url: str) -> None:
    home = checkout.state / "prefect"
    _configure(home, None)
    # A run's log may name a case. So it stays behind Prefect's login, and out of the server's log.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    if url:
        os.environ["PREFECT_API_URL"] = url
        _wait_for(url)
        _serve_schedules(checkout)
        return
    login_file = home / "login"
    site_login = os.environ.get("PREFECT_SERVER_API_AUTH_STRING")
    if not login_file.exists():
        login_file.touch(0o600)
        login_file.write_text(f"lesionscore:{secrets.token_urlsafe(24)}")
    _configure(home, site_login or login_file.read_text())
    with _own_server(home, port, "full") as server:
        own_url = os.environ["PREFECT_API_URL"]
        _wait_for(own_url, server)
        place = "PREFECT_SERVER_API_AUTH_STRING" if site_login else login_file
        log.info(
            Message(
                "Prefect is at {own_url}. Its login is in {place}.",
                own_url=own_url.removesuffix("/api"),
                place=place,
            )
        )
        _serve_schedules(checkout)


def _serve_schedules(checkout: Checkout) -> None:
    import prefect
    from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
    from prefect.schedules import Cron, Interval
    from prefect.types.entrypoint import EntrypointType

    schedules = checkout.params.schedules
    deployments = []
    # A run that comes due while the last one is still going would only repeat it.
    limit = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)
    for name in flow_loading.FLOWS:
        when = getattr(schedules, name)
        try:
            is_seconds = isinstance(when, int)
            schedule = (
                Interval(timedelta(seconds=when))
                if is_seconds
                else Cron(when, timezone=schedules.timezone)
            )
            flow = flow_loading.load_flow(checkout, name)
            deployment = flow.to_deployment(
                checkout.root.name,
                schedule=schedule,
                concurrency_limit=limit,
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
            deployment.entrypoint = f"{flow_loading.__name__}.{name}"
            deployments.append(deployment)
        except ValueError as error:
            raise Failure(
                Message(
                    "params.yaml: the schedule of {name} cannot be used: {error}",
                    name=name,
                    error=error,
                )
            ) from None
        log.info("%s: %s", name, when)
    health.expect_runs(checkout)
    threading.Thread(target=_watch_the_runs, args=[checkout.root], daemon=True).start()
    prefect.serve(*deployments, print_starting_message=False)


def _watch_the_runs(root: Path) -> None:
    was_failing = False
    while True:
        time.sleep(WATCH_SECONDS)
        alert_on_runs(checkout := Checkout(root))
        is_failing = bool((state := health.read_health(checkout)) and state.failure)
        if is_failing and not was_failing:
            log.warning(Message("A run has failed. Prefect's page and `lesionscore run` show why."))
        was_failing = is_failing


def main(parent: str, failure_file: str, job: str, port: str = "", url: str = "") -> None:
    """Run the job. A failure's message goes to `failure_file`, for the parent to show."""
    tune_process()
    show_log()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            end_with(int(parent))
            if job == "serve":
                _serve(Checkout(Path.cwd()), int(port), url)
            else:
                _rescore(Checkout(Path.cwd()))
            return
        sys.exit(0 if job == "serve" else 1)
    except (Failure, OSError, MemoryError) as error:
        if job == "rescore" and not isinstance(error, ModelsFailed):
            with suppress(Failure, OSError):
                health.note_failure(checkout := Checkout(Path.cwd()), error)
                alert_on_runs(checkout)
        Path(failure_file).write_text(describe(error), "utf-8")
        sys.exit(getattr(error, "exit_status", 1))


if __name__ == "__main__":
    main(*sys.argv[1:])
