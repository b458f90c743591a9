PYTHON ?= python3
BIN := .venv/bin
XPI ?= dist/filterd.xpi

.PHONY: demo test lint xpi

demo: .venv/.installed
	@$(BIN)/filterd demo

test: .venv/.installed-dev
	@sh tests/install-servers.sh
	PATH="$$PATH:/usr/sbin" $(BIN)/pytest -n 2

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict filterd

xpi:
	@mkdir -p $(dir $(XPI))
	cd plugins/thunderbird && $(PYTHON) -m zipfile -c "$(abspath $(XPI))" *

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("filterd needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/.installed
