PYTHON ?= python3
# The oldest libraries have no wheels for the newest Python.
OLDEST_PYTHON ?= python3.11
VENV ?= .venv
OLDEST := $(VENV)-oldest
BIN := $(VENV)/bin
# A file stays with one process, so that its costly fixtures are built once.
IN_PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-oldest stress lint docs bench compare clean

demo: $(VENV)/.installed
	$(BIN)/python examples/quickstart.py

# The test processes share the cores, so an idle BLAS thread must sleep and not spin.
test test-oldest docs: export OPENBLAS_THREAD_TIMEOUT = 4

test: $(VENV)/.installed-dev
	$(BIN)/python -m sklearn_foundations.precompile
	$(BIN)/python -m pytest --precompiled $(IN_PARALLEL)

test-oldest: export NUMBA_CACHE_DIR = $(abspath $(OLDEST))/numba
test-oldest: $(OLDEST)/.installed
	$(OLDEST)/bin/python -m sklearn_foundations.precompile
	$(OLDEST)/bin/python -m pytest --precompiled $(IN_PARALLEL)

stress: $(VENV)/.installed-dev
	$(BIN)/python -m tests.stress $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-dev
	$(BIN)/python -m sphinx --fail-on-warning --fresh-env --jobs auto --quiet docs build/docs
	@echo "The manual is build/docs/index.html"

# These two variables hold BLAS to an older processor. For part of the run: make bench ARGS="fit --sets spam"
bench: $(VENV)/.installed-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ARGS)

# To run some of the cases: make compare REV=main ARGS="--only small"
compare: $(VENV)/.installed-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks.compare $(REV) $(ARGS)

clean:
	rm -rf $(VENV) $(OLDEST) build dist *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

$(OLDEST)/.installed: pyproject.toml tests/oldest.txt
	$(OLDEST_PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/python -m pip install --quiet --constraint tests/oldest.txt --editable ".[dev]"
	touch $@
