# Each target creates .venv if need be, and installs what it needs there.

VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet
STAMP := .venv/installed

# make bench runs every suite; with WORKLOAD=name, that one task of SUITE.
SUITE ?= $(if $(WORKLOAD),speed,speed extras accuracy tables series forecasts)
# A file's tests stay in one worker, where they share fixtures and compiled programs.
PYTEST := $(BIN)/python -m pytest -n 2 --dist loadfile
# torch trains through Keras's fit.
ON_TORCH := tests/stored tests/test_compat.py \
	$(patsubst %,tests/estimators/test_%.py,base autoencoder members series wrappers_scikeras)

.PHONY: demo test test-slow test-gensim lint docs bench

demo: $(STAMP)-skdl
	$(BIN)/python -m examples.demo

test: $(STAMP)-test
	KERAS_BACKEND=tensorflow $(PYTEST) -m "not slow"

test-slow: $(STAMP)-test $(STAMP)-torch
	KERAS_BACKEND=tensorflow $(PYTEST) -m slow
	KERAS_BACKEND=jax $(PYTEST) tests/engine tests/differential
	KERAS_BACKEND=torch $(PYTEST) -m "not slow" $(ON_TORCH)

# gensim has no release for a later Python, so the other targets skip the tests that need it.
test-gensim:
	PYENV_VERSION=3.13 python3.13 -m venv .venv/gensim
	.venv/gensim/bin/python -m pip install --quiet --editable . hypothesis pytest
	.venv/gensim/bin/python -c "import gensim"
	.venv/gensim/bin/python -m pytest tests/text --ignore tests/text/contextual

lint: $(STAMP)-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

docs: $(STAMP)-docs
	$(BIN)/sphinx-build -W --fresh-env docs site

bench: $(STAMP)-peers
	$(INSTALL) --no-deps --group aeon
	status=0; \
	for suite in $(SUITE); do $(BIN)/python -m benchmarks.$$suite $(WORKLOAD) || status=1; done; \
	$(BIN)/python -m benchmarks.report && exit $$status

$(STAMP)-pip: .python-version
	@$(PYTHON) -V | grep -qF " $(VERSION)." || { echo "Name a Python $(VERSION): make PYTHON=/its/path"; false; }
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@$(BIN)/python -V | grep -qF " $(VERSION)." || { echo ".venv is not on Python $(VERSION). Delete it."; false; }
	$(INSTALL) "pip>=26"
	@touch $@

$(STAMP)-skdl: pyproject.toml $(STAMP)-pip
	@echo "Installing skdl and TensorFlow. The first time, this takes a few minutes."
	$(INSTALL) --editable .
	@touch $@

$(STAMP)-extras: $(STAMP)-skdl
	$(INSTALL) --editable ".[contextual,dask,examples,jax,plot]"
	@touch $@

$(addprefix $(STAMP)-,test torch lint docs peers): $(STAMP)-%: $(STAMP)-extras
	$(INSTALL) --group $*
	@touch $@
