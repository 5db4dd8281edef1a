import pytest
from hypothesis import given
from hypothesis import strategies as st

from lesionscore.errors import Rejected
from lesionscore.formats.files import remove_together
from lesionscore.formats.portable_names import FileStems


@given(st.lists(st.text("aA甲. ", min_size=1, max_size=3).map("x{}".format), unique=True))
def test_ids_are_refused_just_when_windows_would_join_two(ids):
    stems = FileStems()
    if len({case.upper().rstrip(" .") for case in ids}) == len(ids):
        assert [stems.of(case) for case in ids * 2] == ids * 2
    else:
        with pytest.raises(Rejected, match="the same file"):
            list(map(stems.of, ids))


@pytest.mark.parametrize("case", ["CON", "nul", "com1.a", "a:b", "../a"])
def test_a_name_that_windows_cannot_give_a_file(case):
    with pytest.raises(Rejected, match="cannot be a file name"):
        FileStems().of(case)


def test_files_go_together_or_stay_together(tmp_path):
    files = [tmp_path / name for name in "abc"]
    for path in files:
        path.write_text(path.name)
    (tmp_path / ".c.removed").mkdir()
    with pytest.raises(OSError, match="removed"):
        remove_together(files)
    assert [path.read_text() for path in files] == list("abc")
    (tmp_path / ".c.removed").rmdir()
    remove_together(files)
    assert not list(tmp_path.iterdir())
