PYTHON ?= python3
LATEST_PYTHON ?= python3.13
BIN := .venv/bin
READY := .venv/ready
# Real-data tests run whenever this folder exists.
export XURBAN_DATA ?= $(wildcard $(abspath ../shared/data))
# Nothing is compiled on installing, so each process would otherwise compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs test-latest test-install benchmarks benchmarks-full

demo: $(READY)
	$(BIN)/xurban demo output/demo

test: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/mkdocs build --strict --site-dir build/site

# The newest release of every dependency, in an environment of its own. It downloads several GB.
test-latest: $(READY)
	$(BIN)/uv venv --quiet --clear --python $(LATEST_PYTHON) build/latest
	$(BIN)/uv pip install --quiet --python build/latest --upgrade --editable ".[dev,s3]"
	build/latest/bin/pytest -n 2 --dist worksteal

test-install: $(READY)
	.ci/install

benchmarks benchmarks-full: $(READY)
	$(BIN)/uv pip install --quiet --python .venv --constraint requirements.txt --requirement benchmarks/requirements.txt
	$(BIN)/python benchmarks/run.py $(if $(findstring full,$@),--full) $(ONLY)

# uv installs several times as fast as pip. torch comes first, from wherever pip is set up to find a build.
$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --no-deps --constraint requirements.txt uv==0.14.0 torch
	$(BIN)/uv pip install --quiet --python .venv --requirement requirements.txt --editable ".[dev,s3]"
	touch $@
