"""Starting on a hospital's machines."""

import sys

import pytest
from support.commands import ROOT, broken_proxy, shell, web_server

from lesionscore.errors import Failure
from lesionscore.installation import check_processor


@pytest.mark.needs_whole_product
def test_a_hospitals_proxy_settings(tmp_path):
    program = (
        "from lesionscore.installation import tune_process; tune_process(); "
        "import httpx, sys; print(httpx.get(sys.argv[1]).text)"
    )
    with web_server(lambda _: (200, b"reached")) as address, broken_proxy() as proxy:
        env = {"ALL_PROXY": f"socks://{proxy}", "NO_PROXY": "fe80::/10, [::1],10.0.0.0/8"}
        assert "reached" in shell(
            sys.executable, "-c", program, f"http://{address}", cwd=tmp_path, env=env
        )


def test_numba_starts_where_no_cache_folder_can_be_written():
    # Code without a file has no cache folder at all, which Numba treats alike.
    program = "from lesionscore.geometry.compiled import compiled; print(compiled(lambda: 7)())"
    assert shell(sys.executable, "-c", program, cwd=ROOT) == "7\n"


def test_a_processor_without_avx2_gets_one_line(tmp_path):
    (tmp_path / "cpu").write_text("model : old\nflags : sse2 avx\n")
    with pytest.raises(Failure, match="rtcompat"):
        check_processor(tmp_path / "cpu")
    (tmp_path / "cpu").write_text("flags : sse2 avx2\n")
    check_processor(tmp_path / "cpu")
