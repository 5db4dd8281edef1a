"""A real site on loopback, and people who use it."""

import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from urllib.parse import quote

import httpx
import psutil

from lesionscore import api
from support.commands import COMMAND, free_port, wait_until

MOVING = ("waiting", "checking", "queued", "scoring")


class Site:
    def __init__(self, root, *options):
        self.root, self.port, self.options = root, free_port(), options
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = root.parent / "site.log"
        self.repository, self.logins = api.Repository(root), {}

    def add(self, name, role, team=None):
        self.logins[name] = self.repository.accounts.add(name, role, team)

    def start(self):
        command = [COMMAND, "serve", "--no-schedules", "--site-port", str(self.port), *self.options]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.root, stdout=log, stderr=log)

        def answers():
            assert self.process.poll() is None, self.log.read_text()
            with suppress(httpx.TransportError):
                return httpx.get(f"{self.url}/sign-in", verify=False)

        wait_until(answers)
        return self

    def kill(self):
        """As a power cut would: the server and all that it started."""
        for process in [self.process, *psutil.Process(self.process.pid).children(recursive=True)]:
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.process.terminate()
        assert self.process.wait(30) == 0

    def client(self, name=None, token=None):
        token = token or (name and self.logins[name].token)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120)

    def submit(self, name, path, **options):
        token = self.logins[name].token
        return api.submit(path, site=self.url, token=token, confirm_look=bool, **options)

    def upload(self, name, folder, **options):
        """Put a folder's files, and give the upload's address without sending it."""
        client = self.client(name)
        begun = client.post("/api/uploads", json={"name": folder.name, **options})
        address = f"/api/uploads/{begun.json()['id']}"
        for path in filter(lambda path: path.is_file(), folder.rglob("*")):
            headers = {"X-File-Name": quote(str(path.relative_to(folder.parent)))}
            client.put(
                f"{address}/file", content=path.read_bytes(), headers=headers
            ).raise_for_status()
        return address

    def settled(self, name, address, moving=MOVING):
        client, deadline = self.client(name), time.monotonic() + 240
        while (upload := client.get(address).json())["state"] in moving:
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.05)
        return upload

    def signed_in(self, name, password=None):
        client = self.client()
        form = {"name": name, "password": password or self.logins[name].password}
        client.answer = client.post("/sign-in", data=form | csrf_in(client.get("/sign-in")))
        return client


def csrf_in(response):
    return {"csrf": re.search(r'name="csrf" value="([^"]+)"', response.text)[1]}
