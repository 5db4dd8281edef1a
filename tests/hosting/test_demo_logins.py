"""The accounts that `demo --serve` prints."""

import pytest
from support.files import write_package, write_submission

from lesionscore import api
from lesionscore.hosting.accounts import ROLES
from lesionscore.hosting.demo_logins import fresh_logins

pytestmark = pytest.mark.needs_whole_product


def test_each_start_gives_new_passwords_and_keeps_the_queue(tmp_path):
    repository = api.Repository.init(tmp_path / "study")
    box = {"case_id": "a", "finding": "Mass", "x_min": 0, "y_min": 0, "x_max": 40, "y_max": 40}
    repository.push(write_package(tmp_path, "chest_xray", [box]))
    repository.push(write_submission(tmp_path / "s", "chest_xray", [box | {"finding": "Nodule"}]))
    repository.run(direct=True)
    first, second = fresh_logins(repository.root), fresh_logins(repository.root)
    assert len(first) == len(second) == len(ROLES)
    assert not {login.password for login in first} & {login.password for login in second}
    assert len(repository.reviews.all()) == 1
