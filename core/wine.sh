#!/usr/bin/env bash
# Runs the tests of lesionscore-core with a Windows Python under Wine, in code page 936 and a
# Chinese folder. Arguments go to pytest. It needs micromamba, and Debian 12's wine, wine64, locales
# and binutils.
set -euo pipefail
cd "$(dirname "$0")/.."
unset UV_PYTHON UV_COMPILE_BYTECODE
top=$PWD/build/wine
python=$top/python

export WINEDEBUG=-all WINEPATH="Z:$python;Z:$python/Library/bin"
# NumPy, and ITK's exceptions, crash with Wine's C and C++ runtimes. They get this Python's own.
runtimes=ucrtbase,msvcp140,vcruntime140,vcruntime140_1
export WINEDLLOVERRIDES="$runtimes=n,b;mscoree=;mshtml=;winedbg.exe=d;winemenubuilder.exe=d"
# Wine takes its code page from the locale.
in_chinese=(env "LOCPATH=$top/locales" LC_ALL=zh_CN.UTF-8)

install() {
    .venv/bin/uv pip install --quiet --python .venv/bin/python --python-platform windows \
        --target "$python/Lib/site-packages" --constraint constraints.txt "$@"
}

# polars asks for random bytes through a library that Wine 8 lacks. This one has no code, and only
# passes the call on to an older function.
add_random_library() (
    cd "$top"
    as -o nothing.o <<<'.byte 0'
    objcopy --output-target pe-x86-64 nothing.o
    printf '%s\n' 'LIBRARY bcryptprimitives.dll' EXPORTS ProcessPrng=advapi32.SystemFunction036 >random.def
    ld -m i386pep --shared --entry 0 nothing.o random.def -o "$python/bcryptprimitives.dll"
)

if [ ! -e "$top/made" ]; then
    rm -rf "$top"
    mkdir -p "$top/locales"
    localedef --inputfile zh_CN --charmap UTF-8 "$top/locales/zh_CN.UTF-8"
    micromamba create --quiet --yes --prefix "$python" --platform win-64 --channel conda-forge python=3.11
    # It is laid out for Linux. Windows ignores case, and would find it in place of Lib.
    rm -rf "$python/lib"
    add_random_library
    install highdicom hypothesis jsonschema nibabel pytest pytest-xdist scikit-image surface-distance
    touch "$top/made"
fi
install --reinstall-package lesionscore-core ./core

# Inside this clone, a test's files would be taken for part of a repository.
scratch=$(mktemp --directory)
# The prefix links to /, and a tool that walks the clone would follow that link.
export WINEPREFIX=$scratch/prefix
mkdir "$WINEPREFIX"
trap 'wineserver --kill; rm -rf "$scratch"' EXIT
# Wine's services would hold a pipe open for ever, so they start without one.
for command in "wineserver --persistent" "wineboot --init" "wine winecfg -v win10"; do
    "${in_chinese[@]}" timeout 120 $command </dev/null &>/dev/null
done

if [ $# = 0 ]; then
    # These take minutes here, and meet nothing that is particular to Windows.
    set -- tests/{formats,inputs,protocols,rules,sources,windows} \
        --deselect=tests/formats/test_fuzz.py::test_{other_tools_annotations,lesion_tables}
fi
# This Python can write to a pipe, but not to a Linux file.
true | "${in_chinese[@]}" timeout 1200 wine "$python/python.exe" -m pytest --numprocesses "$(nproc)" \
    --basetemp "Z:$scratch/测试 文件" -m "not (needs_whole_product or needs_linux or slow)" "$@" 2>&1 | cat
