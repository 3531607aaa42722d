PYTHON ?= python3
BIN := .venv/bin
# NumPy's threads take longer to start than most tests take to run.
export OPENBLAS_NUM_THREADS := 1

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/python examples/silero_demo.py build

# MLIR's Python handles are not memory-safe. These settings make a stale one crash.
test: .venv/installed
	MALLOC_PERTURB_=165 GLIBC_TUNABLES=glibc.malloc.tcache_count=0 $(BIN)/pytest -q -n auto

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -e ".[dev]"
	touch $@
