PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
VERSIONS ?= slurm-20.11 slurm-24.11 slurm-26.05 trufflehog newest-python lowest
unexport PYTHON VENV

.PHONY: demo test lint bench soak installs pictures versions

demo: $(VENV)/.app
	@$(BIN)/rlconsole demo

test: $(VENV)/.dev
	$(BIN)/python -m compileall -q rlconsole
	$(BIN)/pytest -n 4 --dist loadgroup $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry rlconsole

bench: $(VENV)/.dev
	$(BIN)/python -m compileall -q rlconsole
	$(BIN)/python -m tests.bench $(ARGS)

versions: $(VENV)/.dev
	@failed=; for version in $(VERSIONS); do \
	  PATH="$(abspath $(BIN)):$$PATH" .ci/versions $$version $(ARGS) || failed="$$failed $$version"; \
	done; [ -z "$$failed" ] || { echo "failed on:$$failed"; exit 1; }

soak installs pictures: $(VENV)/.dev
	$(BIN)/python -m tests.$@ $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.app: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[dev]'
	@touch $@ $(VENV)/.app
