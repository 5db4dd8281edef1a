PYTHON ?= python3
BIN := .venv/bin
PIP ?= $(BIN)/python -m pip --disable-pip-version-check
INSTALL := $(PIP) install --quiet --constraint constraints.txt --editable

# Without cached bytecode, every stage would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

UV := $(BIN)/uv --quiet

# With COVERAGE=1, every Python process that the tests start measures its branches.
COVERAGE_FOLDER := $(CURDIR)/build/coverage
MEASURED := $(if $(COVERAGE),COVERAGE_FOLDER=$(COVERAGE_FOLDER) COVERAGE_PROCESS_START=$(CURDIR)/pyproject.toml)

.PHONY: coverage-report demo site test test-product test-slow peers test-peers test-core test-windows test-newest lint benchmarks example

demo: .venv/made-run
	rm -rf build/demo
	$(BIN)/lesionscore demo build/demo

site: .venv/made-run
	rm -rf build/demo
	$(BIN)/lesionscore demo build/demo --direct --serve

test: test-product $(if $(TESTS),,test-peers)

test-product: .venv/made-test
	$(MEASURED) $(BIN)/pytest --numprocesses auto --dist loadgroup $(or $(TESTS),-m "not slow")

test-slow: .venv/made-test
	$(MEASURED) $(BIN)/pytest --numprocesses auto --dist loadgroup -m slow

coverage-report:
	COVERAGE_FOLDER=$(COVERAGE_FOLDER) $(BIN)/coverage combine --quiet
	COVERAGE_FOLDER=$(COVERAGE_FOLDER) $(BIN)/coverage report

# The other scorers need older libraries than our pins, so they get an environment of their own.
build/peers/made: tests/peers/requirements.txt core/pyproject.toml | .venv/made-test
	$(UV) venv --clear --python $(BIN)/python build/peers
	$(UV) pip install --python build/peers --compile-bytecode ./core -r $<
	@touch $@

peers: build/peers/made
	$(UV) pip install --python build/peers --reinstall-package lesionscore-core ./core

test-peers: peers
	build/peers/bin/pytest tests/peers

test-core: .venv/made-test
	core/check.sh

test-windows: .venv/made-test
	core/wine.sh

# Python 3.13 comes from conda-forge. The ranges choose the libraries, and not constraints.txt.
test-newest: .venv/made-test
	test -x build/python3.13/bin/python || micromamba create --quiet --yes --prefix $(CURDIR)/build/python3.13 --channel conda-forge python=3.13
	$(UV) venv --clear --python build/python3.13/bin/python build/newest
	$(UV) pip install --python build/newest --compile-bytecode --editable '.[test]'
	build/newest/bin/pytest --numprocesses auto --dist loadgroup $(or $(TESTS),-m "not slow")

node_modules/made: package.json
	npm install --silent
	@touch $@

lint: .venv/made-test .venv/made-lint node_modules/made
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint
benchmarks: .venv/made-benchmarks
	$(BIN)/python -m benchmarks $(ONLY)

# After changing the example's generator, bring the root's description of it up to date.
example: demo
	cp build/demo/data.dvc data.dvc
	awk '/^- path/ { skip = /"details/ } !skip' build/demo/teams/synthetic.dvc > teams/synthetic.dvc
	sed 's/^git_push: true/git_push: false/; s/^scorer: .*/scorer: null/' build/demo/params.yaml > params.yaml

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
