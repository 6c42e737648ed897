PYTHON ?= python3
VENV ?= .venv
# `make test EXTRAS="cpu dev train"` adds the engine workshop and its tests.
EXTRAS ?= cpu dev
BIN := $(VENV)/bin

.PHONY: install demo test pack

install: $(VENV)/.has-cpu

demo: install
	$(BIN)/gastrowatch demo

test: $(EXTRAS:%=$(VENV)/.has-%)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@if [ -e $(VENV)/.has-train ]; then $(BIN)/mypy; else \
		echo "mypy skips engines/: it needs the train extra"; \
		$(BIN)/mypy --follow-imports=silent appliance; fi
	$(BIN)/lint-imports --no-cache
	$(BIN)/pytest $(PYTEST_FLAGS)

pack: install $(VENV)/.has-train
	$(BIN)/gastrowatch engines build starter
	cp runs/starter/pack/* engines/packs/starter/

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --editable ".[$*]"
	@touch $@
