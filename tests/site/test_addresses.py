"""Beyond loopback, only with TLS."""

import ssl

import httpx
import pytest
from support.commands import lesionscore, new_repository, shell
from support.site import Site

from lesionscore import api
from lesionscore.errors import Failure, WrongUsage
from lesionscore.site.server import Address

pytestmark = pytest.mark.needs_whole_product


def test_tls_is_the_sites_own_or_a_named_proxys(tmp_path):
    root = new_repository(tmp_path / "study")
    with pytest.raises(WrongUsage, match="needs TLS"):
        Address("0.0.0.0").check()
    assert "do not load" in lesionscore("serve", "--certificate", "params.yaml", cwd=root, status=2)

    site = Site(root, "--proxy", "127.0.0.2")
    site.add("boss", "manager")
    forwarded = {"X-Forwarded-Proto": "https"}
    with site, httpx.Client(transport=httpx.HTTPTransport(local_address="127.0.0.2")) as proxy:
        assert httpx.get(f"{site.url}/sign-in", headers=forwarded).status_code == 403
        assert proxy.get(f"{site.url}/sign-in").status_code == 403
        assert "secure" in proxy.get(f"{site.url}/sign-in", headers=forwarded).headers["set-cookie"]

    names = "-subj", "/CN=site", "-addext", "subjectAltName=IP:127.0.0.1"
    files = "-keyout", "key.pem", "-out", "site.pem"
    shell("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *files, *names, cwd=tmp_path)
    site = Site(root, "--certificate", tmp_path / "site.pem", "--key", tmp_path / "key.pem")
    site.url = site.url.replace("http", "https")
    with site:
        trusting = ssl.create_default_context(cafile=tmp_path / "site.pem")
        assert httpx.get(f"{site.url}/sign-in", verify=trusting).is_success
        with pytest.raises(Failure, match="SSL_CERT_FILE"):
            api.submit(root / "params.yaml", site=site.url, token="any")
