import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from lesionscore.installation import own_environment

if sys.platform == "win32":
    from support.windows import let_tests_write_images

    let_tests_write_images()

os.environ.update(own_environment())
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true", AWS_ACCESS_KEY_ID="dummy", AWS_SECRET_ACCESS_KEY="dummy"
)
for name in [
    name
    for name in os.environ
    if name.startswith(
        (
            "LESIONSCORE_ALERTS",
            "LESIONSCORE_TEAM",
            "LESIONSCORE_LANG",
            "GIT_AUTHOR",
            "PREFECT_API_",
            "AWS_PROFILE",
        )
    )
]:
    del os.environ[name]

settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

# Tests reach into a report's scripts by the names that those export.
EXPOSE_MODULES = """async () => {
    const map = document.querySelector("[type=importmap]");
    for (const name of Object.keys(map ? JSON.parse(map.textContent).imports : {})) {
        for (const [key, value] of Object.entries(await import(name))) {
            Object.defineProperty(window, key, { value });
        }
    }
}"""


@pytest.fixture
def public_data():
    return Path(os.environ["LESIONSCORE_PUBLIC_DATA"]).resolve()


def lacks_its_data(item):
    if "public_data" in getattr(item, "fixturenames", ()):
        return "LESIONSCORE_PUBLIC_DATA" not in os.environ
    if item.get_closest_marker("released_sample"):
        return "LESIONSCORE_RELEASED" not in os.environ
    return False


def pytest_collection_modifyitems(config, items):
    """Tests on outside data are collected only where it is given."""
    config.hook.pytest_deselected(items=[item for item in items if lacks_its_data(item)])
    items[:] = [item for item in items if not lacks_its_data(item)]
    # The slow, whole-system tests go first, so that no worker is left with one at the end.
    items.sort(key=lambda item: "system" not in item.path.parts)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI a skipped test fails, so that a missing tool cannot hide a fault."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=chromium,
            args=["--disable-background-networking", "--disable-component-update"],
        )


@pytest.fixture
def visit(browser):
    """Opens a file. Any request or console error fails the test."""
    page, faults, own = browser.new_page(), [], ("file:", "data:", "blob:")
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", faults.append)

    def opened(path, width=1200):
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        page.evaluate(EXPOSE_MODULES)
        return page

    yield opened
    page.close()
    assert faults == []
