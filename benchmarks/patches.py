"""What we gain where we reach into DVC and Prefect, and what nibabel would cost."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from lesionscore import api
from lesionscore.installation import own_environment
from lesionscore.repository.storage.dvc_calls import DVC, child_environment

RUNS = 3


def seconds_of(command, **options):
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, **options)
    return time.perf_counter() - started


def dvc_seconds(root, module):
    """Of all stages, in a repository without data."""
    command = [sys.executable, "-m", module, "repro", "--force", "--quiet", "--no-run-cache"]
    return seconds_of(command, cwd=root, env=child_environment(root, {}))


def seconds_until_it_answers(command_for, home):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {**os.environ, **own_environment(), "PREFECT_HOME": str(home)}
    started = time.perf_counter()
    with subprocess.Popen(command_for(str(port)), env=env, stdout=subprocess.DEVNULL) as server:
        while server.poll() is None:
            try:
                httpx.get(f"http://127.0.0.1:{port}/api/health", trust_env=False)
                break
            except httpx.TransportError:
                time.sleep(0.1)
        seconds = time.perf_counter() - started
        server.terminate()
    return seconds


def main():
    module = "lesionscore.repository.operations.prefect_server"
    servers = {
        "prefect server start": lambda port: [
            sys.executable,
            "-m",
            "prefect",
            "server",
            "start",
            "--port",
            port,
        ],
        "ours": lambda port: [sys.executable, "-m", module, str(os.getpid()), port, "embedded"],
    }
    with TemporaryDirectory() as scratch:
        root = api.Repository.init(Path(scratch, "study")).root
        api.Repository(root).run(direct=True)
        for name in ("dvc", DVC):
            print(f"{name}: {min(dvc_seconds(root, name) for _ in range(RUNS)):.1f} s")
        for name, command in servers.items():
            times = [seconds_until_it_answers(command, Path(scratch, "home")) for _ in range(RUNS)]
            print(f"{name}: {min(times):.1f} s")
    for imports in ("numpy", "numpy, nibabel"):
        times = [seconds_of([sys.executable, "-c", f"import {imports}"]) for _ in range(RUNS)]
        print(f"import {imports}: {min(times):.2f} s")
