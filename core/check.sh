#!/usr/bin/env bash
# Tests lesionscore-core at the lowest versions that its ranges allow, and beside nnU-Net.
set -euo pipefail
cd "$(dirname "$0")/.."
unset UV_PYTHON
uv=".venv/bin/uv --quiet"
most_distributions=50

$uv venv --clear --python .venv/bin/python build/lowest
for resolution in highest lowest-direct; do
    $uv pip compile --python build/lowest --resolution $resolution --no-header --no-annotate \
        core/pyproject.toml >"build/lowest/$resolution.txt"
    count=$(($(wc -l <"build/lowest/$resolution.txt") + 1))
    echo "lesionscore-core is $count distributions ($resolution)."
    test "$count" -le $most_distributions
done
$uv pip install --python build/lowest --reinstall-package lesionscore-core ./core \
    -r build/lowest/lowest-direct.txt highdicom hypothesis jsonschema nibabel pytest pytest-xdist \
    scikit-image surface-distance
build/lowest/bin/pytest --numprocesses auto -m "not needs_whole_product" tests/api/test_arrays.py \
    tests/{formats,geometry,inputs,matching,protocols,rules,scoring,sources,study,tracks}

.venv/bin/python -m venv --clear build/nnunet
# pip, unlike uv, takes the CPU build of PyTorch where a machine is set up with one.
build/nnunet/bin/pip install --quiet --disable-pip-version-check torch==2.13.0
$uv pip install --python build/nnunet --reinstall-package lesionscore-core ./core \
    nnunetv2==2.8.1 torch==2.13.0 hypothesis pytest
$uv pip check --python build/nnunet
build/nnunet/bin/pytest tests/beside_nnunet
