"""`submit` where a proxy stands between it and the site."""

import json

import pytest
from support.commands import web_server

from lesionscore import api
from lesionscore.errors import Failure


@pytest.fixture
def submit(tmp_path, monkeypatch):
    monkeypatch.setattr("lesionscore.api.client.RETRY_AFTER_SECONDS", (0, 0))
    (tmp_path / "model.zip").write_bytes(b"zip")
    return lambda address: api.submit(
        tmp_path / "model.zip", site=f"http://{address}", token="secret"
    )


def test_no_proxy_gets_the_token_in_the_clear(submit, monkeypatch):
    through_the_proxy = []
    with (
        web_server(lambda body: (through_the_proxy.append(body), (502, b""))[1]) as proxy,
        web_server(lambda _: (413, b"<html>Too large</html>")) as site,
    ):
        monkeypatch.setenv("http_proxy", f"http://{proxy}")
        monkeypatch.delenv("NO_PROXY")
        monkeypatch.delenv("no_proxy")
        with pytest.raises(Failure, match="status 413"):
            submit(site)
    assert through_the_proxy == []


@pytest.mark.parametrize("status", [502, 503, 504])
def test_a_gateways_fault_is_tried_again_and_then_named(submit, status):
    bodies = []
    with (
        web_server(lambda body: (bodies.append(json.loads(body)), (status, b"<html/>"))[1]) as site,
        pytest.raises(Failure, match=f"status {status}"),
    ):
        submit(site)
    assert [body["name"] for body in bodies] == ["model.zip"] * 3
