"""Debian's Firefox, with the few calls of Playwright's page that a journey needs.

Playwright drives only its own build of Firefox, so this goes through Mozilla's Marionette.
"""

import shutil
from contextlib import contextmanager, suppress

from support.commands import free_port, wait_until

PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0}


class FirefoxPage:
    def __init__(self, driver, url):
        self.driver, self.base = driver, url

    @property
    def url(self):
        return self.driver.get_url()

    def goto(self, address):
        self.driver.navigate(self.base + address)

    def reload(self):
        self.driver.refresh()

    def _with(self, selector, action):
        """A page may load itself again at any moment."""

        from marionette_driver.errors import MarionetteException

        def attempt():
            with suppress(MarionetteException):
                return [action(self.driver.find_element("css selector", selector))]

        return wait_until(attempt)[0]

    def wait_for_selector(self, selector):
        self._with(selector, bool)

    def click(self, selector):
        self._with(selector, lambda element: element.click())

    check = click

    def fill(self, selector, text):
        self._with(selector, lambda element: (element.clear(), element.send_keys(text)))

    def select_option(self, selector, value):
        self.click(f"{selector} option[value='{value}']")

    def set_input_files(self, selector, paths):
        names = "\n".join(map(str, paths if isinstance(paths, list) else [paths]))
        self._with(selector, lambda element: element.send_keys(names))

    def inner_text(self, selector):
        return self._with(selector, lambda element: element.get_property("innerText"))

    def evaluate(self, function):
        return self.driver.execute_script(f"return ({function})()")


@contextmanager
def firefox_page(url, folder):
    from marionette_driver.marionette import Marionette

    folder.mkdir()
    driver = Marionette(
        bin=shutil.which("firefox-esr"),
        port=free_port(),
        headless=True,
        prefs=PREFERENCES,
        workspace=str(folder),
        gecko_log=str(folder / "firefox.log"),
    )
    try:
        driver.start_session()
        yield FirefoxPage(driver, url)
    finally:
        driver.instance.close(clean=True)
