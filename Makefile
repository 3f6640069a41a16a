PYTHON ?= python3
BIN := .venv/bin

.PHONY: specs test bench lint

specs: .venv/.ready
	$(BIN)/pytest specs/$(STUDY)

test: .venv/.ready
	$(BIN)/pytest tests/ -n 2

bench: .venv/.ready
	$(BIN)/python -m benchmarks

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[repeng,sae,dev]"
	touch $@
