PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
# Real-data tests run whenever this folder exists.
export XURBAN_DATA ?= $(wildcard $(abspath ../shared/data))

.PHONY: demo test lint

demo: $(READY)
	$(BIN)/python examples/demo.py

test: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.txt --editable ".[dev,s3]"
	touch $@
