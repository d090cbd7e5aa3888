PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraints constraints.txt
# The editable install links each file, so it is renewed when a package gains or loses one.
MODULES := $(shell find flows schemas src tasks -type f \( -name '*.py' -o -path '*/templates/*' \) | sort | cksum | cut -d ' ' -f 1)
INSTALLED := .venv/installed-$(MODULES)

.PHONY: install demo test lint peers pins

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/penchant demo

test: .venv/tools $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/tools $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

peers: .venv/tools $(INSTALLED)
	CXXFLAGS="-O3 -march=native -DUSEAVX" $(INSTALL) --group peers

pins: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --all-extras --group dev --output-file constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

$(INSTALLED): $(BIN)/uv pyproject.toml constraints.txt
	$(INSTALL) --reinstall-package penchant --config-settings-package penchant:editable_mode=strict --editable ".[dask,s3]"
	@rm -f .venv/installed-*
	@touch $@

.venv/tools: $(BIN)/uv pyproject.toml constraints.txt
	$(INSTALL) --group dev
	@touch $@
