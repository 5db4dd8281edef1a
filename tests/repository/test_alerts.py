"""The chat services' refusals, and each alert's Chinese."""

import json

import pytest
from support.commands import lesionscore, new_repository, web_server
from support.files import mark, write_package, write_submission

from lesionscore.repository.alerts.channels import Channel


@pytest.mark.parametrize(
    ("url", "plugin"),
    [
        ("wecombot://abcd-1234", "wecombot.NotifyWeComBot"),
        ("dingtalk://abcd1234", "dingtalk.NotifyDingTalk"),
    ],
)
def test_a_refusal_with_status_200_is_no_delivery(url, plugin, monkeypatch):
    monkeypatch.setattr("lesionscore.repository.alerts.channels.RETRY_AFTER_SECONDS", ())
    monkeypatch.setattr("lesionscore.repository.alerts.channels.SECONDS_BETWEEN", 0.01)
    replies = [b'{"errcode": 45009}', b"<html>login</html>", b'{"errcode": 0}']
    with web_server(lambda _: (200, replies.pop(0))) as address:
        monkeypatch.setattr(f"apprise.plugins.{plugin}.notify_url", f"http://{address}/")
        channel = Channel(url)
        assert [channel.send("title", "body") for _ in range(3)] == [False, False, True]


def test_push_tries_every_path_and_each_sender_hears_of_their_own(tmp_path, monkeypatch):
    root, received = new_repository(tmp_path / "study"), []
    wrong = [write_submission(tmp_path / team, rows=[mark("typo")], team=team) for team in "ab"]
    with web_server(lambda body: (received.append(json.loads(body)), (200, b""))[1]) as address:
        monkeypatch.setenv("LESIONSCORE_TEAM_ALERTS_B", f"json://{address}")
        paths = write_package(tmp_path), *wrong, wrong[1], write_submission(tmp_path / "right")
        said = lesionscore("push", *paths, cwd=root, status=3)
    assert said.count("Pushed") == 2 and "3 of 5 were not pushed" in said
    assert [alert["message"][:18] for alert in received] == ["validation/b/model"]

    from lesionscore import api

    rates = api.Repository(root).rejection_rates()
    assert (rates.total.rejected, rates.total.attempts, rates.by_code["unknown_case"].rate) == (
        3,
        5,
        0.6,
    )
    assert [*rates.by_week.values()] == [*rates.by_sender.values()] == [rates.by_track["lung"]]
    lesionscore("report", cwd=root)
    assert "width: 60.0%" in (root / "reports" / "rejections.zh.html").read_text()
