# Every target does its own set-up. Choose the interpreter with `make PYTHON=python3.12 ...`.
PYTHON ?= python3
MODEL ?= resources/framewalk_resources/examples/rnn.pb

BIN := .venv/bin
SYSTEM := packaging/system_packages.sh

.PHONY: run test lint format oracle check-install check-lowest check-wheels bundle clean

run: .venv/ready
	@$(SYSTEM) window
	$(BIN)/framewalk "$(MODEL)"

test: .venv/ready
	@$(SYSTEM) offscreen
	QT_QPA_PLATFORM=offscreen $(BIN)/pytest -q $(ARGS)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/ready
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

oracle: .venv-oracle/ready
	@$(SYSTEM) offscreen
	.venv-oracle/bin/pytest -q tests/oracle $(ARGS)

check-install: .venv/ready
	@$(SYSTEM) offscreen
	$(BIN)/python packaging/check_install.py wheel git

check-lowest: .venv/ready
	@$(SYSTEM) offscreen
	$(BIN)/python packaging/check_install.py lowest

check-wheels: .venv/ready
	$(BIN)/python packaging/check_wheels.py

bundle: .venv-bundle/ready
	@$(SYSTEM) bundle
	.venv-bundle/bin/python packaging/bundle/build.py

clean:
	rm -rf .venv .venv-oracle .venv-bundle build dist

.venv/ready: EXTRAS := test,lint
.venv-oracle/ready: EXTRAS := test,oracle
.venv-bundle/ready: EXTRAS := bundle

%/ready: pyproject.toml constraints.txt
	@PYTHON="$(PYTHON)" $(SYSTEM) python
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --disable-pip-version-check \
		--constraint constraints.txt --editable ".[$(EXTRAS)]"
	touch $@
