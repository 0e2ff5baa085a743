PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# As pip does for a wheel. Where Python may not cache bytecode, each run would otherwise compile the package.
COMPILE := $(BIN)/python -m compileall -q platform_data_assets
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

export DAGSTER_DISABLE_TELEMETRY = 1

.PHONY: demo dev test test-long test-services test-rest bench lint format install pins

demo: $(VENV)/.runtime  ## Build everything from a made-up tenant
	$(BIN)/platform-data demo

dev: $(VENV)/.dev  ## Open the Dagster UI on your own settings
	mkdir -p .dagster && cp -n dagster.yaml .dagster/ || true
	PATH="$(abspath $(BIN)):$$PATH" DAGSTER_HOME="$${DAGSTER_HOME:-$(CURDIR)/.dagster}" dg dev -w workspace.yaml

test: $(VENV)/.dev
	$(PYTEST)

test-long: $(VENV)/.dev  ## Whole runs, faults, lakes and stores of earlier releases
	$(PYTEST) -m long

test-services: $(VENV)/.dev  ## PostgreSQL, Redis, MinIO, Celery workers and the UI in Chromium
	tests/services/install.sh
	$(BIN)/pytest -q -m services -n 2 --dist worksteal

# A worker more than two cores have, since the servers' tests and the faults wait for much of their time.
test-rest: $(VENV)/.dev  ## test-long and test-services in one run, which is faster
	tests/services/install.sh
	$(BIN)/pytest -q -m 'long or services' -n 3 --dist worksteal

bench: $(VENV)/.dev
	$(COMPILE)
	$(BIN)/python -m tests.benchmarks $(BENCH)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

install: $(VENV)/.dev

pins:  ## Write constraints.txt from the packages in the virtual environment
	$(BIN)/pip list --format freeze --exclude pip --exclude platform-data-assets > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e .
	$(COMPILE)
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	$(COMPILE)
	touch $@ $(VENV)/.runtime
