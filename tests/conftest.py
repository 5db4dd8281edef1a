import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import lesionscore  # noqa: F401  (turns the libraries' usage reporting off)

os.environ.update(AWS_EC2_METADATA_DISABLED="true", AWS_ACCESS_KEY_ID="dummy", AWS_SECRET_ACCESS_KEY="dummy")
for name in [name for name in os.environ if name.startswith(("LESIONSCORE_ALERTS", "PREFECT_API_", "AWS_PROFILE"))]:
    del os.environ[name]

settings.register_profile(
    "quick", max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture
def public_data():
    if "LESIONSCORE_PUBLIC_DATA" not in os.environ:
        pytest.skip("LESIONSCORE_PUBLIC_DATA is not set")
    return Path(os.environ["LESIONSCORE_PUBLIC_DATA"]).resolve()


def pytest_collection_modifyitems(items):
    """The slow, whole-system tests go first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: "system" not in item.path.parts)
