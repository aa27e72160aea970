PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
VERSIONS ?= slurm-20.11 slurm-24.11 slurm-26.05 trufflehog newest-python lowest
TRAINERS ?= sb3 rsl_rl trl hydra
TRAINERS_VENV ?= /var/tmp/rlconsole-trainers
unexport PYTHON VENV

.PHONY: demo test lint bench soak installs pictures reference versions trainers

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

# The lab's account runs the trainers, so they get Debian's own Python and a folder that everyone can read.
trainers: $(VENV)/.dev
	test -e $(TRAINERS_VENV)/bin/python || /usr/bin/python3 -m venv --without-pip $(TRAINERS_VENV)
	$(BIN)/pip --python $(TRAINERS_VENV)/bin/python install -q --no-compile $(TRAINERS:%=-r tests/training/requirements/%.txt)
	$(BIN)/python -m tests.training $(TRAINERS_VENV) $(TRAINERS)

soak installs pictures reference: $(VENV)/.dev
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
