import pytest
from support.examples import examples


@pytest.fixture(scope="session")
def every_track(tmp_path_factory):
    with examples(tmp_path_factory.mktemp("examples")) as made:
        yield made
