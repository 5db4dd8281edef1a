"""`submit` and the upload page behind real nginx, with TLS and its usual limit on size."""

import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from support.browsing import choose_files, sign_in, wait_for
from support.commands import free_port, new_repository, shell, wait_until
from support.files import nodule, write_image, write_package
from support.site import Site

from lesionscore import api
from lesionscore.errors import Failure

pytestmark = pytest.mark.slow
# The `location` is the one in docs/server.md, without its limit.
CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log access.log;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path other; uwsgi_temp_path other; scgi_temp_path other;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate site.pem; ssl_certificate_key key.pem;
        location / {{
            proxy_pass {site};
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-Proto $scheme;
            proxy_set_header X-Forwarded-For $remote_addr;
        }}
    }}
}}
"""


@contextmanager
def nginx(folder, site):
    if not (program := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        pytest.skip("nginx is not installed")
    names = "-subj", "/CN=site", "-addext", "subjectAltName=IP:127.0.0.1"
    files = "-keyout", "key.pem", "-out", "site.pem"
    shell("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *files, *names, cwd=folder)
    port = free_port()
    (folder / "nginx.conf").write_text(CONFIGURATION.format(port=port, site=site.url))

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as proxy:
        try:
            wait_until(listens, 20)
            yield f"https://127.0.0.1:{port}"
        finally:
            proxy.terminate()


def test_a_502_is_tried_again_a_413_is_named_and_the_page_sends_smaller_pieces(
    tmp_path, monkeypatch, browser
):
    site = Site(new_repository(tmp_path / "study"), "--proxy", "127.0.0.1")
    site.add("boss", "manager")
    login = site.logins["boss"]
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "site.pem"))
    monkeypatch.setattr("lesionscore.api.client.RETRY_AFTER_SECONDS", (1,) * 60)
    noise = np.random.default_rng(0).integers(0, 2**15, (60, 512, 512), np.int16)
    image = write_image(tmp_path / "images" / "a.nii.gz", noise)

    def start_after_a_502():
        wait_until(lambda: " 502 " in (tmp_path / "access.log").read_text())
        site.start()

    with nginx(tmp_path, site) as address:
        (starting := threading.Thread(target=start_after_a_502)).start()
        try:
            package = write_package(tmp_path, rows=[nodule("a")])
            assert api.submit(package, site=address, token=login.token, wait=True).state == "scored"
            with pytest.raises(Failure, match="status 413"):
                api.submit(image, site=address, token=login.token)

            page = browser.new_context(base_url=address, ignore_https_errors=True).new_page()
            sign_in(page, "boss", login.password, "en")
            page.goto("/uploads?what=images&track=lung&set=validation")
            choose_files(page, image)
            page.click("#send")
            wait_for(page, "kept")
        finally:
            starting.join()
            site.kill()
    assert (site.root / "images/lung/validation/a.nii.gz").read_bytes() == image.read_bytes()
