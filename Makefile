# Every target does its own set-up, in $(VENV), from the versions in constraints.txt.
PYTHON ?= python3
VENV ?= .venv
PORT ?= 8000
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt
# Some tests import onnxruntime before `core`, which would have turned its telemetry off.
export ORT_DISABLE_TELEMETRY = 1

.PHONY: demo serve test lint pins openapi snapshot typescript java

demo: $(VENV)/.installed
	$(BIN)/trex demo

serve: $(VENV)/.installed
	$(BIN)/trex serve --demo --port $(PORT)

# The searches are compiled first, or each process of the tests would do it at once.
# The files run in the order of their paths, so the many short ones of `core` fill the end evenly.
test: $(VENV)/.installed-test
	$(BIN)/python -c "import core.explainer, core.warming; core.warming.warm_up()"
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(VENV)/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

openapi: $(VENV)/.installed
	$(BIN)/python .ci/openapi.py > $(VENV)/openapi.json
	mv $(VENV)/openapi.json openapi.json

# Saves today's database and interfaces, to which the tests then hold every later version. Run it for each release.
snapshot: $(VENV)/.installed-test
	$(BIN)/python -m tests.app.snapshots

# Installs what the test of the generated TypeScript client needs.
typescript:
	cd tests/app/typescript && npm ci --silent

# Generates and compiles the Java client for its test. It needs a JDK, and the jars that .ci/run installs.
java: $(VENV)/.installed-test
	.ci/java $(BIN)/python

# Pins what pyproject.toml has gained, and drops what it has lost. To upgrade a package, delete its line first.
pins: | $(BIN)/python
	$(INSTALL) --dry-run --ignore-installed --report $(VENV)/report.json ".[test]"
	$(BIN)/python .ci/pins.py $(VENV)/report.json > $(VENV)/constraints.txt
	mv $(VENV)/constraints.txt constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into $(VENV). The first time takes a few minutes."
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-test: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into $(VENV), with the test tools. The first time takes a few minutes."
	$(INSTALL) --editable ".[test]"
	@touch $@ $(VENV)/.installed
