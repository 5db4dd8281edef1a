"""A hospital's proxy settings, in the form that every library here understands."""

import os
import re
import sys

LOOPBACK = ("127.0.0.1", "localhost")
INTERNET_SETTINGS = r"Software\Microsoft\Windows\CurrentVersion\Internet Settings"


def _of_the_system() -> tuple[dict[str, str], list[str]]:
    """The proxies of Windows or macOS by scheme, and the hosts that go without."""
    if sys.platform == "win32":
        import winreg
        from urllib.request import getproxies_registry

        try:
            with winreg.OpenKey(winreg.HKEY_CURRENT_USER, INTERNET_SETTINGS) as key:
                direct = str(winreg.QueryValueEx(key, "ProxyOverride")[0]).split(";")
        except OSError:
            direct = []
        return getproxies_registry(), direct
    if sys.platform == "darwin":
        from _scproxy import _get_proxies, _get_proxy_settings

        return _get_proxies(), list(_get_proxy_settings().get("exceptions", ()))
    return {}, []


def _for_no_proxy(host: str) -> str:
    """Empty for what `NO_PROXY` cannot say, or httpx would stop on.

    >>> [_for_no_proxy(each) for each in ("*.hospital.cn", "10.2.*", "[::1]:80", "<local>")]
    ['.hospital.cn', '10.2.0.0/16', '::1', '']
    """
    host = re.sub(r"^\[(.*)\].*", r"\1", host.strip())
    if network := re.fullmatch(r"((?:\d+\.){1,3})[*.]+", host):
        parts = network[1].count(".")
        return f"{network[1]}{'.'.join('0' * (4 - parts))}/{8 * parts}"
    host = re.sub(r"^\*(?=.)", "", host)
    return "" if re.search(r"::.*/|<|.\*", host) else host


def proxy_environment() -> dict[str, str]:
    """No proxy for loopback. Any `NO_PROXY` hides the system's own proxy, so that is stated too."""
    stated = {
        name: address
        for name, address in os.environ.items()
        if name.lower().endswith("_proxy") and name.lower() != "no_proxy"
    }
    of_system, direct = ({}, []) if stated else _of_the_system()
    stated |= {f"{scheme}_proxy": address for scheme, address in of_system.items()}
    known = (os.environ.get("NO_PROXY") or os.environ.get("no_proxy") or "").split(",")
    usable = filter(None, map(_for_no_proxy, [*known, *(direct if of_system else ())]))
    hosts = ",".join(dict.fromkeys([*usable, *LOOPBACK]))
    # Desktops write socks://, which httpx does not know.
    proxies = {name: address.replace("socks://", "socks5://") for name, address in stated.items()}
    return {**proxies, "NO_PROXY": hosts, "no_proxy": hosts}
