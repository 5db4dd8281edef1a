"""Where alerts go: Apprise URLs from the environment."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from importlib import import_module
from typing import Any, cast

from lesionscore.repository.storage.layout import team_key

VARIABLE = "LESIONSCORE_ALERTS"
TEAM_VARIABLE = "LESIONSCORE_TEAM_ALERTS"
RETRY_AFTER_SECONDS = (1, 3)
WECOM, DINGTALK = "apprise.plugins.wecombot", "apprise.plugins.dingtalk"
SECONDS_BETWEEN = 3.1  # those two take 20 messages a minute
_SETTING_UP = threading.Lock()


def channels_for(track: str | None, team: str) -> Iterator[tuple[str, str]]:
    """Each Apprise URL, under a name that gives away no secret."""
    variables = [VARIABLE]
    if track:
        variables.append(f"{VARIABLE}_{track}")
    if team:
        variables.append(f"{TEAM_VARIABLE}_{team_key(team)}")
    seen = set()
    for variable in (name.upper().replace("-", "_") for name in variables):
        for position, url in enumerate(os.environ.get(variable, "").split(), 1):
            if url not in seen:
                seen.add(url)
                yield f"{variable}.{position}", url


def has_channels() -> bool:
    """Whether any alert could be sent from here."""
    return any(name.startswith((VARIABLE, TEAM_VARIABLE)) for name in os.environ)


class _ReadingReplies:
    """Stands in for `requests` in WeCom's plugin, which takes any web page for a delivery."""

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("requests"), name)

    def post(self, *arguments: Any, **options: Any) -> Any:
        reply = import_module("requests").post(*arguments, **options)
        try:
            is_accepted = reply.json()["errcode"] == 0
        except (ValueError, KeyError, TypeError):  # such as a proxy's login page
            is_accepted = False
        if reply.ok and not is_accepted:
            reply.status_code = 502
        return reply


class Channel:
    """One URL. Apprise's throttle lives in its object, so the same one sends every alert."""

    def __init__(self, url: str) -> None:
        import apprise

        logging.getLogger("apprise").setLevel(logging.CRITICAL)  # its messages quote the URL
        with _SETTING_UP:
            self._service = cast(Any, apprise.Apprise.instantiate(url))
            module = type(self._service).__module__
            if module == WECOM:
                vars(import_module(module))["requests"] = _ReadingReplies()
            if module in (WECOM, DINGTALK):
                self._service.request_rate_per_sec = SECONDS_BETWEEN
        self._notifier = apprise.Apprise(self._service) if self._service else None

    def send(self, title: str, body: str) -> bool:
        """Whether the service has taken the message."""
        for pause in (0, *RETRY_AFTER_SECONDS) if self._notifier else ():
            time.sleep(pause)
            if self._notifier and self._notifier.notify(title=title, body=body):
                return True
        return False
