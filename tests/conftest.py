import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from lesionscore.installation import own_environment

os.environ.update(own_environment())
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true", AWS_ACCESS_KEY_ID="dummy", AWS_SECRET_ACCESS_KEY="dummy"
)
for name in [
    name
    for name in os.environ
    if name.startswith(
        ("LESIONSCORE_ALERTS", "LESIONSCORE_TEAM", "GIT_AUTHOR", "PREFECT_API_", "AWS_PROFILE")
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
