"""The file that `--map` may name."""

import pytest

from lesionscore import api

FORMS = {
    "a.txt": "# theirs=ours\nLt Parotid = 腮腺\n\n007=drop\n",
    "a.csv": '\ufeff"Lt Parotid",腮腺\r\n007,drop\r\n,\r\n',
    "a.tsv": "Lt Parotid\t腮腺\n007\tdrop",
    "a.yaml": "Lt Parotid: 腮腺\n007: drop\n",
    "a.json": '{"Lt Parotid": "腮腺", "007": "drop"}',
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_names(tmp_path, name):
    (tmp_path / name).write_bytes(FORMS[name].encode())
    assert api.read_names(tmp_path / name) == {"Lt Parotid": "腮腺", "007": "drop"}


@pytest.mark.parametrize(("line", "cause"), [("b", "not a pair"), ("a=c", "mapped twice")])
def test_a_wrong_line_is_named(tmp_path, line, cause):
    (tmp_path / "a.txt").write_text(f"a=b\n{line}\n")
    with pytest.raises(api.Rejected, match=f"row 2: .*{cause}"):
        api.read_names(tmp_path / "a.txt")
