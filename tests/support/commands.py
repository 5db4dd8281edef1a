"""Running the command, Git and DVC."""

import io
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from unittest.mock import patch

from lesionscore.cli.main import main

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
COMMAND = str(BIN / "lesionscore")


def lesionscore(*arguments, cwd=".", status=0):
    """Run the command in this process, to save import time. Return all that it printed."""
    said = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with (
        chdir(cwd),
        redirect_stdout(said),
        redirect_stderr(said),
        patch("sys.argv", ["lesionscore", *map(str, arguments)]),
    ):
        try:
            main()
        except SystemExit as exit_:
            code = exit_.code
    text = said.buffer.getvalue().decode() + (code if isinstance(code, str) else "")
    assert (1 if isinstance(code, str) else code or 0) in (
        status if isinstance(status, tuple) else [status]
    ), text
    return text


def shell(*command, cwd, status=0, env=None):
    own = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"} | (env or {})
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=own,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    assert done.returncode == status, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


def git(*arguments, cwd):
    return shell(
        "git", "-c", "user.name=test", "-c", "user.email=test@localhost", *arguments, cwd=cwd
    ).strip()


def new_repository(folder, *options):
    lesionscore("init", folder, *options)
    edit(folder / "params.yaml", "resamples: 1000", "resamples: 100")
    git("commit", "--quiet", "-am", "Resample less, for speed", cwd=folder)
    return folder


def shared_repository(folder, *options):
    """A repository whose Git remote is the bare `origin.git` beside it."""
    root = new_repository(folder / "manager", *options)
    git("clone", "--quiet", "--bare", root, "origin.git", cwd=folder)
    git("remote", "add", "origin", folder / "origin.git", cwd=root)
    return root


def clone(folder, name):
    git("clone", "--quiet", "origin.git", name, cwd=folder)
    git("config", "user.name", name, cwd=folder / name)
    git("config", "user.email", f"{name}@localhost", cwd=folder / name)
    return folder / name


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


def read_json(path):
    return json.loads(path.read_bytes())


def scores(root, unit="t1-lung/validation/team/model"):
    return read_json(root / "results" / unit / "scores.json")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.3)
    return value


@contextmanager
def web_server(answer):
    """A loopback server. `answer` turns each request's body into a status and a body to send."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answer(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def broken_proxy():
    return web_server(lambda _: (502, b""))
