# Each target sets up what it needs in .venv. To choose the interpreter: make demo PYTHON=python3.12
PYTHON ?= python3
VENV := .venv
RUN := $(VENV)/bin/python -m
INSTALL := $(RUN) pip install --quiet --disable-pip-version-check --prefer-binary

.PHONY: demo test lint bench clean

demo: $(VENV)/base-installed
	$(RUN) uavfl compare farm --plot out/farm-backends.png
	$(RUN) uavfl solve survey --plot out/survey.png
	@echo "The plots are out/farm-backends.png and out/survey.png"

# The tests use every core through processes, so BLAS threads would only compete with them.
test: $(VENV)/dev-installed
	OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 MKL_NUM_THREADS=1 $(RUN) pytest -n auto --dist worksteal

lint: $(VENV)/dev-installed
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy --strict uavfl backends

# With bytecode, as after an install. Without it, each timed process would compile the package again.
bench: $(VENV)/dev-installed
	PYTHONDONTWRITEBYTECODE= $(RUN) pytest bench/test_peer.py bench/test_fleet_peer.py bench/test_backends.py bench/test_sizes.py --write-docs

clean:
	rm -rf $(VENV) build dist uavfl.egg-info

$(VENV)/base-installed: setup.cfg
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "uavfl needs Python 3.11 or newer, but '$(PYTHON) -V' says: $$($(PYTHON) -V 2>&1)" >&2; \
		echo "Name another interpreter, as in: make $(or $(MAKECMDGOALS),demo) PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv --clear $(VENV)
	$(INSTALL) --editable .
	@touch $@

$(VENV)/dev-installed: $(VENV)/base-installed
	$(INSTALL) --editable '.[dev]'
	@touch $@
