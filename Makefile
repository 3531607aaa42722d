PYTHON ?= python3
BIN := .venv/bin
# NumPy's threads take longer to start than most tests take to run.
export OPENBLAS_NUM_THREADS := 1
TORCH ?= torch==2.13.0

.PHONY: demo test test-long test-frameworks test-models test-backend test-devices benchmark lint

demo: .venv/installed
	$(BIN)/python examples/silero_demo.py build

# MLIR's Python handles are not memory-safe. These settings make a stale one crash.
test: .venv/installed
	$(BIN)/python -m compileall -q python passes tools
	MALLOC_PERTURB_=165 GLIBC_TUNABLES=glibc.malloc.tcache_count=0 $(BIN)/pytest -q -n auto -m "not long"

# Run it after an upgrade of torch-mlir or IREE: it tells which decompositions they no longer need.
test-long: .venv/installed
	$(BIN)/pytest -q -n auto -m long

# PyTorch and jax are large, so they get an environment of their own. The timeout ends a loop that XLA never does.
test-frameworks: .venv-frameworks/installed
	timeout 3000 .venv-frameworks/bin/pytest -q test/frameworks

# Full-size models, and libraries that call onnxruntime. It downloads about 3 GB, and exports them into build/models.
test-models: .venv/models build/models/exported .venv-clients/installed
	timeout 7200 $(BIN)/pytest -q -rP test/models
	timeout 3600 .venv-clients/bin/pytest -q test/clients

# ONNX's own node tests, through the backend interface. Those of strings, among others, fail.
test-backend: .venv/installed
	timeout 7200 $(BIN)/pytest -q -n auto --tb=line test/backend

# Vulkan, and other CPUs in an emulator. A test names the package that it lacks.
test-devices: .venv/installed build/iree-aarch64
	timeout 3600 $(BIN)/pytest -q -n auto test/devices

# Run it on an idle machine.
benchmark: .venv/models build/models/exported
	PYTHONPATH=test TORCH_MLIR_FIXUP_CACHE=build/cache timeout 3600 $(BIN)/python benchmarks/full_size.py

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -e ".[dev]"
	$(BIN)/python -P test/support/downloads.py
	touch $@

.venv-frameworks/installed: pyproject.toml
	$(PYTHON) -m venv .venv-frameworks
	.venv-frameworks/bin/pip install --quiet --disable-pip-version-check -e ".[test-frameworks]" "$(TORCH)"
	touch $@

# The libraries ask for versions that conflict, so they come without their dependencies.
.venv-clients/installed: pyproject.toml test/clients/requirements.txt test/clients/libraries.txt
	$(PYTHON) -m venv .venv-clients
	.venv-clients/bin/pip install --quiet --disable-pip-version-check -e ".[test]" "$(TORCH)" -r test/clients/requirements.txt
	.venv-clients/bin/pip install --quiet --disable-pip-version-check --no-deps -r test/clients/libraries.txt
	touch $@

# OpenVINO is a peer in the benchmark. Its one other dependency is its telemetry.
.venv/models: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check -e ".[test-models]"
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps openvino
	touch $@

build/iree-aarch64: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check --upgrade --target $@ --no-deps \
		--platform manylinux_2_28_aarch64 "$$($(BIN)/pip freeze | grep ^iree-base-runtime==)"
	touch $@

build/models/exported: test/models/export.py test/models/networks.py test/models/requirements.txt
	$(PYTHON) -m venv build/export
	build/export/bin/pip install --quiet --disable-pip-version-check -r test/models/requirements.txt
	build/export/bin/python test/models/export.py build/models
	touch $@
