"""The example watch, the freeze and the alerts, against loopback servers."""

import json
import shutil
from datetime import UTC, datetime
from io import BytesIO
from zipfile import ZipFile, ZipInfo

import pytest
from support.commands import (
    COMMAND,
    broken_proxy,
    edit,
    lesionscore,
    new_repository,
    shell,
    web_server,
)
from support.competition import WHOLE_LUNG
from support.files import write_package, write_submission

from lesionscore import api
from lesionscore.repository.storage.entries import Unfreeze
from lesionscore.repository.storage.ledger import Ledger


@pytest.fixture
def webhook(monkeypatch):
    """Answers with each status in `statuses`, then 200. `delivered` holds what it accepted."""

    def answer(body):
        status = answer.statuses.pop(0) if answer.statuses else 200
        if status == 200:
            answer.delivered.append(json.loads(body))
        return status, b""

    answer.statuses, answer.delivered = [], []
    monkeypatch.setattr("lesionscore.repository.alerts.channels.RETRY_AFTER_SECONDS", (0,))
    with web_server(answer) as address, broken_proxy() as proxy:
        monkeypatch.setenv("HTTP_PROXY", f"http://{proxy}")
        monkeypatch.setenv("LESIONSCORE_ALERTS_LUNG", f"json://{address}/secret-token")
        yield answer


def watching(tmp_path, source):
    root = new_repository(tmp_path / "study")
    edit(root / "params.yaml", "examples: {}", f"examples: {{lung: '{source}'}}")
    return root


def test_a_change_alerts_once_and_freezes_until_the_example_passes(tmp_path, webhook):
    (example := tmp_path / "official/patient-77/1.2.3/prediction.json").parent.mkdir(parents=True)
    example.write_text(json.dumps(WHOLE_LUNG))
    root = watching(tmp_path, tmp_path / "official")
    lesionscore("push", write_package(tmp_path), cwd=root)
    assert "first seen" in lesionscore("watch", cwd=root)

    example.write_text(json.dumps(WHOLE_LUNG).replace("KeyPoints", "Landmarks"))
    webhook.statuses += [500, 500]
    assert "will be tried again" in lesionscore("watch", cwd=root) and not webhook.delivered
    for _ in range(2):
        assert "unchanged" in lesionscore("watch", cwd=root)
    (alert,) = webhook.delivered
    assert "1 changed. Fields added: Landmarks. Fields removed: KeyPoints" in alert["message"]
    assert not any(
        secret in str([alert, list(Ledger.read(root))])
        for secret in ("patient-77", "1.2.3", "secret-token")
    )

    old = write_submission(tmp_path / "old", trained_at="2020-01-01")
    assert "frozen" in shell(COMMAND, "push", old, cwd=root, status=4)
    assert "KeyPoints is missing" in lesionscore("unfreeze", "lung", cwd=root, status=3)
    renamed = (
        json.dumps(WHOLE_LUNG).replace("KeyPoints", "Landmarks").replace("MalignancyScore", "Risk")
    )
    example.write_text(renamed)
    lesionscore("watch", cwd=root)
    assert "Risk" in (root / "data/t1-lung/example/patient-77/1.2.3/prediction.json").read_text()
    edit(root / "layouts/lung.yaml", "KeyPoints", "Landmarks")
    assert "Lesions.Risk, which is neither" in lesionscore("unfreeze", "lung", cwd=root, status=3)
    edit(root / "layouts/lung.yaml", "ignore: [", "ignore: [Prediction.Lesions.Risk, ")
    assert "that gave `malignant`" in lesionscore("unfreeze", "lung", cwd=root, status=3)
    edit(root / "layouts/lung.yaml", "path: MalignancyScore", "path: Risk")
    lesionscore("unfreeze", "lung", cwd=root)
    assert (
        api.check(tmp_path / "official", rules=root / "rules").lesions["attribute.malignant"][0]
        == 0.85
    )
    assert Ledger.read(root).last(Unfreeze).downtime_seconds > 0
    assert "trained after the unfreeze" in lesionscore("push", old, cwd=root, status=3)
    assert "rejected" in webhook.delivered[-1]["title"]
    lesionscore("push", old, "--reason", "the new field is unused", cwd=root)
    lesionscore(
        "push", write_submission(tmp_path / "future", trained_at="2999-01-01"), cwd=root, status=3
    )
    lesionscore(
        "push",
        write_submission(tmp_path / "new", trained_at=datetime.now(UTC).isoformat()),
        cwd=root,
    )


def test_an_unreachable_source_is_neither_a_change_nor_silence(tmp_path, webhook):
    archive = shutil.make_archive(tmp_path / "example", "zip", write_submission(tmp_path / "s"))
    statuses = [200, 503, 503, 200, 404]
    with web_server(lambda _: (statuses.pop(0), (tmp_path / archive).read_bytes())) as address:
        root = watching(tmp_path, f"http://{address}/example.zip")
        states = [
            lesionscore("watch", cwd=root, status=status).split(".")[0]
            for status in (0, 1, 1, 0, 1)
        ]
    assert states == [
        f"lung: {state}"
        for state in ("first seen", "unreachable", "unreachable", "unchanged", "unreachable")
    ]
    assert [alert["message"][:23] for alert in webhook.delivered] == [
        "The server answered 503",
        "The server answered 404",
    ]
    assert Ledger.read(root).freeze("lung") is None


def test_a_zip_goes_by_its_content_and_a_login_page_is_an_outage(tmp_path):
    def zipped(year):
        with ZipFile(buffer := BytesIO(), "w") as archive:
            archive.writestr(
                ZipInfo("p/prediction.json", (year, 1, 1, 0, 0, 0)), json.dumps(WHOLE_LUNG)
            )
        return buffer.getvalue()

    replies = [zipped(2020), zipped(2021), b"<html>Sign in</html>"]
    with web_server(lambda _: (200, replies.pop(0))) as address:
        root = watching(tmp_path, f"http://{address}/download?id=7")
        states = [check.state for _ in range(3) for check in api.Repository(root).watch()]
    assert states == ["first seen", "unchanged", "unreachable"]


def test_a_site_writes_a_layout_and_a_stored_submission_keeps_its_own(tmp_path):
    root = new_repository(tmp_path / "study")
    lesionscore(
        "task", "cells", "--geometry", "point", "--dimensions", 2, "--hit", "distance=3", cwd=root
    )
    (root / "layouts" / "cells.yaml").write_text(
        "format: 1\nversion: 1\ncase: {case_id: Slide}\nfindings: Cells\n"
        "finding: {lesion_id: Id, x y: At, confidence: Score}\n"
    )
    (model := tmp_path / "model").mkdir()
    cell = {"Id": 1, "At": [4, 5], "Score": 0.25}
    (model / "one.json").write_text(json.dumps({"Slide": "a", "Cells": [cell]}))
    lesionscore(
        "push",
        write_package(tmp_path, "cells", [{"x": 4, "y": 5}], site=root / "rules"),
        model,
        cwd=root,
    )
    edit(root / "layouts" / "cells.yaml", "Score", "Probability")
    stored = next(root.glob("data/*/submissions/*/*/*/*"))
    assert api.check(stored).lesions.select("x", "y", "confidence").rows() == [(4, 5, 0.25)]
