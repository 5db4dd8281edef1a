"""Listening for browsers: on loopback, or on another address behind TLS."""

import ipaddress
import logging
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from filelock import FileLock, Timeout

from lesionscore.api.hosting import Hosting
from lesionscore.errors import Failure, WrongUsage
from lesionscore.messages import Message
from lesionscore.site.app import new_app

log = logging.getLogger(__name__)

STOP_SECONDS = 5


@dataclass(frozen=True)
class Address:
    """Where the site listens. `proxy` is the address of the one proxy that gives it TLS."""

    host: str = "127.0.0.1"
    port: int = 8400
    certificate: Path | None = None
    key: Path | None = None
    proxy: str | None = None

    @property
    def has_tls(self) -> bool:
        return bool(self.certificate or self.proxy)

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.certificate else 'http'}://{host}:{self.port}"

    def check(self) -> None:
        """Raise `WrongUsage` if passwords or patient data would cross a network in the clear."""
        try:
            host = ipaddress.ip_address(self.host.replace("localhost", "127.0.0.1"))
            ipaddress.ip_address(self.proxy or host)
        except ValueError:
            raise WrongUsage(
                Message("Give --host and --proxy as IP addresses, such as 10.0.0.5.")
            ) from None
        if not (host.is_loopback or self.has_tls):
            raise WrongUsage(
                Message(
                    "{host} can be reached from other machines, so it needs TLS. Give "
                    "--certificate and --key, or name your TLS proxy with --proxy.",
                    host=self.host,
                )
            )
        if self.certificate:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(
                    self.certificate, self.key, ""
                )
            except OSError:
                raise WrongUsage(
                    Message(
                        "The certificate and the key do not load. Give both as PEM files, without "
                        "a password."
                    )
                ) from None


def _bound(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server((address.host, address.port), family=family, backlog=1024)
    except OSError as error:
        raise Failure(
            Message(
                "The site cannot listen at {url}: {cause}. Choose another --site-port or --host.",
                url=address.url,
                cause=error.strerror,
            )
        ) from None
    # Without this, each answer's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def serving(hosting: Hosting, address: Address) -> Iterator[None]:
    """The site runs while the block lasts, from the moment that there is an account."""
    address.check()
    stopping = threading.Event()
    servers = list[uvicorn.Server]()
    only_one = FileLock(hosting.lock_file, thread_local=False)

    def listen() -> socket.socket:
        try:
            only_one.acquire(timeout=STOP_SECONDS)
        except Timeout:
            raise Failure(Message("This repository's site is already running.")) from None
        return _bound(address)

    def run(listener: socket.socket | None) -> None:
        while not hosting.accounts.all():
            if stopping.wait(1):
                return
        try:
            listener = listener or listen()
        except Failure as failure:
            log.error(str(failure))
            return
        config = uvicorn.Config(
            new_app(hosting, has_tls=address.has_tls),
            # Its own log would hold every path and error, and those may name a case.
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            proxy_headers=bool(address.proxy),
            forwarded_allow_ips=address.proxy,
            ssl_certfile=address.certificate,
            ssl_keyfile=address.key,
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        servers.append(uvicorn.Server(config))
        log.info(Message("The site is at {url}", url=address.url))
        with listener, hosting.working():
            if not stopping.is_set():
                servers[0].run([listener])

    logging.getLogger("uvicorn").propagate = False
    logging.getLogger("uvicorn").addHandler(logging.NullHandler())
    has_accounts = bool(hosting.accounts.all())
    if not has_accounts:
        log.info(
            Message("The site starts once there is an account: see `lesionscore user add --help`.")
        )
    thread = threading.Thread(target=run, args=[listen() if has_accounts else None], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        for server in servers:
            server.should_exit = True
        thread.join()
        only_one.release()
