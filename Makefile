PYTHON ?= python3
VENV ?= .venv
# A release such as 0.10.2. Empty takes the newest that this Python supports.
JAX ?=
EXTRAS ?= test,ecosystem
TESTS ?=

# The tests start xlamin in hundreds of processes.
unexport PYTHONDONTWRITEBYTECODE

BIN = $(VENV)/bin
UV = $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
WANTED = $(if $(JAX),jax==$(JAX))

.PHONY: demo test end-to-end lint bench beside patches compare scoreboard planted carry-over robustness target-check gpu-check

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

# $(call install,extras)
install = $(UV) --editable '.$(if $(1),[$(1)])' --constraints constraints.txt $(WANTED)

demo: $(BIN)/uv
	$(call install,)
	$(BIN)/xlamin reduce samples/scripts/carrier_demodulation.py --budget 150

test: $(BIN)/uv
	$(call install,$(EXTRAS))
	$(BIN)/python -m pytest -q -rs --numprocesses 2 --dist loadfile -m 'not end_to_end' $(TESTS)

# Whole commands on real programs and libraries, each of which takes up to a minute.
end-to-end: $(BIN)/uv
	$(call install,$(EXTRAS))
	$(BIN)/python -m pytest -q -rs --numprocesses 2 -m end_to_end

lint: $(BIN)/uv
	$(call install,lint)
	$(BIN)/ruff check
	$(BIN)/ruff format --check --quiet
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Shrink Ray needs Python 3.12, so it gets an environment of its own.
PEER_PYTHON ?= 3.12
bench: $(BIN)/uv
	$(call install,bench$(comma)ecosystem)
	$(BIN)/uv venv --quiet --allow-existing --python $(PEER_PYTHON) .venv-shrinkray
	$(BIN)/uv pip install --quiet --python .venv-shrinkray/bin/python --only-binary :all: \
		--overrides benchmarks/shrinkray-overrides.txt --constraints constraints.txt shrinkray
	PATH="$$PATH:$(CURDIR)/.venv-shrinkray/bin" $(BIN)/python benchmarks/run.py $(CASES)
comma = ,

beside: $(BIN)/uv
	$(call install,bench$(comma)ecosystem)
	$(BIN)/python benchmarks/beside.py $(CASES)

patches: $(BIN)/uv
	$(call install,)
	$(BIN)/python benchmarks/patches.py $(CASES)

compare: $(BIN)/uv
	$(call install,bench$(comma)ecosystem)
	$(BIN)/python benchmarks/edits.py $(CASES)
	$(BIN)/python benchmarks/mutation.py

scoreboard: $(BIN)/uv
	$(call install,ecosystem)
	$(BIN)/python benchmarks/scoreboard.py $(CASES)

# The faults are those of JAX=0.12.1. CASES=--cures checks the plants without xlamin.
planted: $(BIN)/uv
	$(call install,bench$(comma)ecosystem$(comma)libraries)
	$(BIN)/python benchmarks/planted.py $(CASES)

carry-over: $(BIN)/uv
	$(call install,bench)
	$(BIN)/python benchmarks/reported.py $(CASES)
	$(BIN)/python benchmarks/leave_one_out.py

robustness: $(BIN)/uv
	$(call install,bench$(comma)test)
	XLAMIN_EXAMPLES=100 $(BIN)/python -m pytest -q --numprocesses 2 tests/test_helpers.py tests/test_respellings.py
	$(BIN)/python benchmarks/harm.py
	$(BIN)/python benchmarks/robustness.py
	$(BIN)/python benchmarks/capture_cost.py
	$(BIN)/python benchmarks/eager_fidelity.py
	$(BIN)/python benchmarks/large_programs.py

# XLA's GPU compiler, with no GPU.
target-check: $(BIN)/uv
	$(call install,test$(comma)gpu-compiler)
	$(BIN)/python -m pytest -q tests/test_targets.py
	rm -rf build/target-check
	$(BIN)/xlamin reduce samples/scripts/gpu/phase_locking.py --target h100 --symptom memory --no-explain -o build/target-check
	$(BIN)/python benchmarks/check_bundle.py build/target-check --symptom memory --max-ops 30 --min-ratio 5

# Exit status 3 means that no fault was found. Any sample may give it on a GPU, and the healthy ones must.
CUDA ?= cuda12
gpu-check: $(BIN)/uv
	$(call install,) 'jax[$(CUDA)]'
	for script in samples/scripts/*.py; do $(BIN)/xlamin check --backend gpu $$script || [ $$? = 3 ] || exit 1; done
	for script in samples/scripts/gpu/healthy_*.py; do $(BIN)/xlamin check --backend gpu $$script; [ $$? = 3 ] || exit 1; done
	rm -rf build/gpu-check
	$(BIN)/xlamin reduce --backend gpu samples/scripts/branch_in_scan.py -o build/gpu-check
	$(BIN)/python build/gpu-check/repro.py
