PYTHON ?= python3
BIN := .venv/bin
PIP ?= $(BIN)/python -m pip --disable-pip-version-check
INSTALL := $(PIP) install --quiet --constraint constraints.txt --editable

# Without cached bytecode, every stage would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint benchmarks example

demo: .venv/made-run
	rm -rf build/demo
	$(BIN)/lesionscore demo build/demo

test: .venv/made-test
	$(BIN)/pytest --numprocesses auto --dist loadgroup $(TESTS)

lint: .venv/made-test .venv/made-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/made-benchmarks
	$(BIN)/python -m benchmarks $(ONLY)

# After changing the example's generator, bring the root's description of it up to date.
example: demo
	cp build/demo/data.dvc data.dvc
	sed 's/^git_push: true/git_push: false/' build/demo/params.yaml > params.yaml

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "lesionscore needs Python 3.11 or newer. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/made-run: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	$(BIN)/python -m compileall -q src
	@touch $@

.venv/made-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	$(BIN)/python -m compileall -q src
	@touch $@ .venv/made-run

.PRECIOUS: .venv/made-%
