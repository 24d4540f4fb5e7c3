PYTHON ?= python3
VENV ?= .venv
INSTALL = $(VENV)/bin/pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test test-oldest lint reference

demo: $(VENV)/.installed
	$(VENV)/bin/gustline compare lemniscate:radius=8,duration=15 --learner none,adaptive \
		--speed 3,6,9 --scenario windy --out out/demo

test: $(VENV)/.dev
	$(VENV)/bin/pytest -q -n 2 --dist loadfile

# Each `name>=version` of pyproject.toml becomes `name==version`.
test-oldest:
	$(PYTHON) -m venv --clear build/oldest
	grep -oE '[a-z][a-z0-9-]*>=[0-9.]+' pyproject.toml | sed 's/>=/==/' > build/oldest/pins.txt
	build/oldest/bin/pip install --quiet -c build/oldest/pins.txt -e ".[dev]"
	build/oldest/bin/pytest -q -n 2 --dist loadfile

lint: $(VENV)/.dev
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

reference: $(VENV)/.dev
	$(VENV)/bin/python make/reference.py

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(INSTALL) -e .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(INSTALL) -e ".[dev]"
	touch $@ $(VENV)/.installed

include make/gazebo.mk make/integration.mk
