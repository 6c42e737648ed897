# ONNX Runtime has no build for Python 3.15 yet, so the one in .python-version comes first.
PYTHON ?= $(or $(shell command -v python$(file < .python-version)),python3)
PYTHON310 ?= python3.10
VENV ?= .venv
# Adding systemd or train to EXTRAS adds their tests.
EXTRAS ?= cpu slides dev
BIN := $(VENV)/bin

CORE_TESTS := $(addprefix tests/,capture clinical control exam records settings signals \
	inference/test_heads.py inference/test_networks.py inference/test_pack.py \
	overlay/test_painter.py pipeline/test_loop.py export/test_backup.py) -m "not slow"
FAST_TESTS := $(addprefix tests/,audit cases clinical control exam export jobs language records \
	settings system inference/test_heads.py)
PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder

.PHONY: install demo lint test test-fast test-jetpack6 test-arm pack schema

install: $(VENV)/.has-cpu $(VENV)/.has-slides

demo: install
	$(BIN)/gastrowatch demo

lint: $(EXTRAS:%=$(VENV)/.has-%)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@if [ -e $(VENV)/.has-train ]; then $(BIN)/mypy; else \
		echo "mypy skips engines/: it needs the train extra"; \
		$(BIN)/mypy --follow-imports=silent appliance; fi
	@if [ -e $(BIN)/lint-imports ]; then $(BIN)/lint-imports --no-cache; else \
		echo "import-linter is skipped: it needs Python 3.11"; fi

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest $(PARALLEL) $(PYTEST_FLAGS)

test-fast: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest $(PARALLEL) --hypothesis-profile fast -m "not slow" \
		$(PYTEST_FLAGS) $(FAST_TESTS)

# JetPack 6 has Python 3.10 and NumPy 1.26.
test-jetpack6:
	$(MAKE) VENV=.venv-jetpack6 PYTHON=$(PYTHON310) .venv-jetpack6/.has-cpu .venv-jetpack6/.has-dev \
		PIP_FLAGS="--constraint constraints/jetpack6.txt"
	.venv-jetpack6/bin/pytest -p no:cacheprovider $(PARALLEL) --hypothesis-profile fast \
		$(PYTEST_FLAGS) $(CORE_TESTS)

# Slow, so not in CI. It needs qemu-user, proot, libstdc++6-arm64-cross and micromamba.
test-arm: $(VENV)/.has-cpu $(VENV)/.has-dev
	$(BIN)/python -m tests.provision.emulated_jetson

# A core for each branch. One thread each also makes the run repeat exactly.
pack: export OMP_NUM_THREADS = 1
pack: install $(VENV)/.has-train
	$(BIN)/gastrowatch engines train starter --only scene & scene=$$!; \
		$(BIN)/gastrowatch engines train starter --only lesions && wait $$scene
	$(BIN)/gastrowatch engines build starter
	cp runs/starter/pack/* engines/packs/starter/

schema: install
	$(BIN)/python -c 'import sys; from appliance.export.exported_exam import exam_schema; \
		sys.stdout.buffer.write(exam_schema())' > config/exam.schema.json

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --editable ".[$*]"
	@touch $@
