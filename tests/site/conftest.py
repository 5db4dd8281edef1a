import pytest
from support.commands import new_repository
from support.site import Site

PATIENCE_MS = 40_000


@pytest.fixture
def empty_site(tmp_path):
    site = Site(new_repository(tmp_path / "study"))
    site.add("主任", "manager")
    with site:
        yield site


@pytest.fixture
def new_page(browser, empty_site):
    """Each is another person. A request to another address, or a script's error, fails the test."""
    faults, contexts, own = [], [], (empty_site.url, "data:", "blob:")

    def opened():
        contexts.append(browser.new_context(base_url=empty_site.url, timezone_id="Asia/Shanghai"))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on(
            "request", lambda request: request.url.startswith(own) or faults.append(request.url)
        )
        page.on(
            "console", lambda said: "Content Security" in said.text and faults.append(said.text)
        )
        page.on("pageerror", faults.append)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert faults == []
