PYTHON ?= python3
VENV ?= .venv
INSTALL = $(VENV)/bin/pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test lint

demo: $(VENV)/.installed
	$(VENV)/bin/gustline compare lemniscate:radius=8,duration=15 --learner none,adaptive \
		--speed 3,6,9 --scenario windy --out out/demo

test: $(VENV)/.dev
	$(VENV)/bin/pytest -q -n 2 --dist loadfile

lint: $(VENV)/.dev
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(INSTALL) -e .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(INSTALL) -e ".[dev]"
	touch $@ $(VENV)/.installed

include make/gazebo.mk make/integration.mk
