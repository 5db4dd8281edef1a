"""Law 9: a command costs what has changed, and not what has piled up. Work is counted."""

import re
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import edit, git, lesionscore, new_repository, scores
from support.files import mark, nodule, write_package, write_submission

from lesionscore.repository.storage import ledger_files, params
from lesionscore.repository.storage.entries import AlertsDelivered
from lesionscore.repository.storage.ledger import Ledger
from lesionscore.repository.syncing.checkout import Checkout

MODELS = 5


def model(folder, number, **manifest):
    rows = [mark("a", confidence=0.5 + number / 100)]
    return write_submission(folder / f"m{number}", rows=rows, model=f"m{number}", **manifest)


def written_by(work, root):
    """The results that it scored again, and the models whose reports it wrote."""

    def stamps():
        keys = (root / ".lesionscore" / "report-keys").rglob("key")
        return {(path.parent.name, path.read_text()) for path in keys}

    before, said = stamps(), work()
    recomputed = [int(count) for count in re.findall(r"recomputed (\d+) of", said)]
    return recomputed, sorted(name for name, _ in stamps() - before)


def test_a_run_works_only_on_what_has_changed(tmp_path):
    root = new_repository(tmp_path / "study")
    edit(root / "params.yaml", "workers: null", "workers: 2")

    def run():
        return lesionscore("run", "--direct", cwd=root)

    models = [model(tmp_path, number) for number in range(MODELS)]
    lesionscore("push", write_package(tmp_path, rows=[nodule("a")]), *models, cwd=root)
    assert written_by(run, root) == ([MODELS] * 4, [f"m{number}" for number in range(MODELS)])
    inputs = (root / "work" / "inputs.json").stat().st_ctime_ns
    (root / "stages").rename(root / "no-stage-can-start")
    git(
        "update-index", "--assume-unchanged", *git("ls-files", "stages", cwd=root).split(), cwd=root
    )
    assert written_by(run, root) == ([], [])
    assert (root / "work" / "inputs.json").stat().st_ctime_ns == inputs
    (root / "no-stage-can-start").rename(root / "stages")

    lesionscore("push", model(tmp_path, 9, rules="v9"), cwd=root, status=(2, 3))
    lesionscore("push", model(tmp_path, 8), cwd=root)
    assert written_by(run, root) == ([1] * 4, ["m8"])

    # An idle run still sees a deleted report, and an edit that keeps a file's size.
    page = root / "reports/t1-lung/validation/team/m0/report.html"
    emptied = root / "reports/t1-lung/validation/team/m1/report.zh.html"
    page.unlink()
    emptied.write_text("")
    run()
    assert page.is_file() and emptied.stat().st_size
    (stored,) = root.glob("data/t1-lung/submissions/validation/team/m0/*/lesions.*")
    edit(stored, "0.5", "0.6")
    run()
    assert scores(root, "t1-lung/validation/team/m0")["codes"] == ["hash_mismatch"]


def test_a_long_ledger_is_not_opened_again_and_git_is_packed(tmp_path, monkeypatch):
    root = new_repository(tmp_path / "study")
    checkout = Checkout(root)
    ledger, files = checkout.ledger, {}
    for number in range(2000):
        files |= ledger.appended(AlertsDelivered(alerts=[str(number)]))
    with checkout.locked():
        checkout.publish(lambda: (files, "Fill the ledger"))
    assert int(git("count-objects", cwd=root).split()[0]) < 100

    def files_opened_by_a_new_process():
        ledger_files._reader_of.cache_clear()
        opened.clear()
        assert len(list(Ledger.read(root))) >= 2000
        return sum(path.parent.name == "ledger" for path in opened)

    opened, read_bytes = [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: opened.append(path) or read_bytes(path))
    files_opened_by_a_new_process()
    assert files_opened_by_a_new_process() == 0
    with checkout.locked():
        checkout.record("One more", AlertsDelivered(alerts=["last"]))
    assert files_opened_by_a_new_process() == 1
    assert Ledger.read(root).last(AlertsDelivered).alerts == ["last"]


NAMES = st.sampled_from(["1.10", "no", "甲组", "null", "a-b"])
ENTRIES = st.lists(
    st.builds(
        params.CurrentSubmission, st.just("lung"), *[NAMES] * 3, *[st.just("0" * 64)] * 2, st.none()
    ),
    max_size=3,
)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@given(ENTRIES, ENTRIES)
def test_a_push_changes_only_its_list_in_the_settings(tmp_path, line_end, first, second):
    text = params.DEFAULTS.replace("looks: 3\n", "") + "# 备注\nlooks: 5 # ours"
    data = text.replace("\n", line_end).encode()
    before = params.parse_params(data)
    for entries in (first, second):
        (tmp_path / "params.yaml").write_bytes(data)
        data = params.with_current(tmp_path, submissions=entries)
        after = params.parse_params(data)
        assert sorted(map(str, after.submissions)) == sorted(map(str, entries))
        assert msgspec.structs.replace(after, submissions=[]) == before
        assert re.findall("#.*", text) == re.findall(r"#[^\r\n]*", data.decode())
