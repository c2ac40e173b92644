# Each target installs its dependencies in .venv. Only Python 3.14+ and Rust 1.100+ must be installed.

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export VIRTUAL_ENV := $(CURDIR)/.venv
export PYO3_PYTHON := $(BIN)/python
export PIP_CONSTRAINT := $(CURDIR)/constraints.txt

R_PACKAGES := r-base-core r-cran-mlbench r-cran-rrcov r-cran-pcapp r-cran-robustbase

.PHONY: build demo test lint wheel reference pictures bench lock

build: .venv/dev
	$(BIN)/maturin develop --release --quiet

demo: build
	$(BIN)/python examples/demo.py demo.html

test: lint
	cargo test --locked --workspace --exclude projpursuit-bindings
	$(BIN)/python -m pytest -q --numprocesses=auto

lint: build
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml projpursuit._core

# Builds dist/*.whl from the source distribution, and smoke-tests it in a temporary environment.
wheel: .venv/dev
	rm -rf dist && $(BIN)/maturin sdist --out dist
	set -e; build_directory=$$(mktemp -d); trap 'rm -rf $$build_directory' EXIT; cd $$build_directory; $(PYTHON) -m venv env; \
	env/bin/pip wheel --quiet --no-deps --wheel-dir $(CURDIR)/dist $(CURDIR)/dist/*.tar.gz; \
	env/bin/pip install --quiet $(CURDIR)/dist/*.whl; \
	env/bin/python -I $(CURDIR)/tools/check_wheel.py

reference: build
	$(BIN)/python tools/reference.py

pictures: build
	$(BIN)/python tools/pictures.py

# SUITES selects benchmarks, as in `make bench SUITES=explore.large`. Those that lack R, a data file
# or PROJPURSUIT_FPW_PYTHON are reported as not run. OpenBLAS must detect the CPU itself, or the
# peers could run on slower kernels.
bench: build .venv/bench
	-dpkg -s $(R_PACKAGES) >/dev/null 2>&1 || (apt-get update && apt-get install -y $(R_PACKAGES))
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benches $(SUITES)

# Pins the installed versions.
lock: build .venv/bench
	$(BIN)/pip freeze --exclude projpursuit > constraints.txt

.venv/dev .venv/bench: .venv/%: pyproject.toml constraints.txt | .venv/pip
	$(BIN)/pip install --quiet --group $*
	touch $@

.venv/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	touch $@
