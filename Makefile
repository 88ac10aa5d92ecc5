PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
# Real-data tests run whenever this folder exists.
export XURBAN_DATA ?= $(wildcard $(abspath ../shared/data))
# Nothing is compiled on installing, so each process would otherwise compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: $(READY)
	$(BIN)/xurban demo output/demo

test: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# uv installs several times as fast as pip. torch comes first, from wherever pip is set up to find a build.
$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --no-deps --constraint requirements.txt uv==0.14.0 torch
	$(BIN)/uv pip install --quiet --python .venv --requirement requirements.txt --editable ".[dev,s3]"
	touch $@
