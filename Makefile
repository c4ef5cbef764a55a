PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint oldest

demo: $(VENV)/.askance
	$(BIN)/askance demo

# The tests start many processes, so bytecode is cached even where Python is told not to.
test: $(VENV)/.askance-dev
	command -v chromium || command -v chromium-browser || command -v google-chrome || $(BIN)/playwright install chromium
	PYTHONDONTWRITEBYTECODE= OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3

lint: $(VENV)/.askance-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The demo and a score, on the lowest versions that pyproject.toml allows.
oldest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)/oldest
	$(BIN)/uv pip install --quiet --python $(VENV)/oldest/bin/python --resolution lowest-direct --only-binary :all: --no-binary askance .
	cd $(VENV)/oldest && bin/askance demo --rows 6000 >/dev/null
	cd $(VENV)/oldest && bin/askance score askance-demo/model askance-demo/new_payments.csv --out scores.csv
	cmp $(VENV)/oldest/scores.csv $(VENV)/oldest/askance-demo/scores.csv

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

$(VENV)/.askance: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraints constraints.txt --editable .
	touch $@

$(VENV)/.askance-dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraints constraints.txt --editable '.[dev]'
	touch $@
