# Each target makes the virtual environment if there is none, and installs what it needs.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
WORKERS ?= 2

.PHONY: demo test test-quick lint format docs test-core test-install benchmarks-env

demo: $(VENV)/.core
	mkdir -p build
	cd build && MPLBACKEND=Agg $(abspath $(BIN))/python ../docs/examples/plot_1_tune_interpolation.py

test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal

test-quick: $(VENV)/.dev
	$(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal -m "not slow"

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

docs: $(VENV)/.docs
	$(BIN)/sphinx-build --fail-on-warning --keep-going docs docs/_build

# No extras and no pins but torch's: the newest pandas, which lifelines would hold back.
test-core:
	$(PYTHON) -m venv --clear build/core
	build/core/bin/python -m pip install --quiet $(shell grep '^torch==' constraints.txt) --editable ".[test]"
	build/core/bin/pytest --numprocesses $(WORKERS) --dist worksteal

test-install: $(VENV)/.dev
	$(BIN)/python .ci/check_install.py

benchmarks-env: $(VENV)/.dev
	$(INSTALL) ".[benchmarks]"

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: setup.cfg constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.dev: setup.cfg constraints.txt | $(BIN)/python
	$(INSTALL) ".[lifelines,skorch,datasets,dask,explain,test,oracles,lint]"
	touch $@ $(VENV)/.core

$(VENV)/.docs: setup.cfg constraints.txt | $(BIN)/python
	$(INSTALL) ".[docs]"
	touch $@
