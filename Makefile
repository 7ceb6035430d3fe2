PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check -c requirements-tested.txt

.PHONY: train test lint docs

# Flags go in ARGS: make train ARGS="ppo --env Acrobot-v1"
train: $(VENV)/installed
	$(BIN)/python train.py $(ARGS)

# The slow tests too: make test ARGS="-m ''"
# The tests of learning, on another seed: make test ARGS="-m learning --seed 1"
test: $(VENV)/installed-dev
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal -m "not slow" $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python .ci/check_cycles.py

# The manual as a site, in build/site
docs: $(VENV)/installed-docs
	TF_CPP_MIN_LOG_LEVEL=3 $(BIN)/mkdocs build

$(VENV)/installed: setup.cfg requirements-tested.txt
	@command -v $(PYTHON) >/dev/null || { echo "There is no $(PYTHON). Install Python 3.11 to 3.14, or name one: make PYTHON=python3.12" >&2; exit 1; }
	@$(PYTHON) .ci/check_platform.py
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	@touch $@

# One extra of setup.cfg, such as .venv/installed-box2d
$(VENV)/installed-%: $(VENV)/installed
	$(INSTALL) -e ".[$*]"
	@touch $@
