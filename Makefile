PYTHON ?= python3
BIN := .venv/bin
# Extra options for the suite: make conformance ARGS="--op Trilu -x"
ARGS ?=

.PHONY: conformance test lint drivers

conformance: .venv/installed
	@scripts/ensure-adapter $(BIN)/python
	$(BIN)/pytest conformance $(ARGS)

test: .venv/installed-dev
	@scripts/ensure-adapter $(BIN)/python
	@scripts/ensure-tools
	$(MAKE) lint
	$(BIN)/pytest tests -n 2 --dist worksteal -q
	$(BIN)/pytest conformance --pedantic -n 2 -q
	$(BIN)/python scripts/check-coverage.py conformance-report

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright

# The whole suite on each software driver. It takes several minutes for each.
drivers: .venv/installed
	@scripts/ensure-tools
	scripts/on-each-driver $(BIN) $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/installed
