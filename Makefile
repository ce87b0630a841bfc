# Every target sets up .venv first if it has to.
PYTHON_VERSION := $(shell cat .python-version)
# An interpreter of that version. By default it is looked up on the PATH, and then fetched by uv.
PYTHON ?=
VENV ?= .venv
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := $(VENV)/$(SCRIPTS)
READY := $(VENV)/.ready-$(PYTHON_VERSION)
# For Linux without an NVIDIA GPU, where the default torch wheel would bring several GB of CUDA.
CPU_INDEX ?= https://download.pytorch.org/whl/cpu
# Flags for the command behind a target, such as ARGS="--seeds 42".
ARGS ?=
RESULTS ?= experiments/results.jsonl

.PHONY: install venv cpu-torch demo test lint dataset ready-model experiments report
install: $(READY)

$(READY): pyproject.toml .python-version
	@$(MAKE) --no-print-directory venv
	@$(MAKE) --no-print-directory cpu-torch
	$(BIN)/python -m pip install --quiet --editable '.[teach,spacy,experiments,ready-model,dev]'
	touch $@

# --clear replaces an environment of another Python version; it is never used on any other directory.
IS_REQUIRED_VERSION := -c 'import sys; sys.exit(not sys.version.startswith("$(PYTHON_VERSION)."))' 2>/dev/null
venv:
	@$(BIN)/python $(IS_REQUIRED_VERSION) && exit; \
	clear=$$(test -f $(VENV)/pyvenv.cfg && echo --clear); \
	for python in $(PYTHON) python$(PYTHON_VERSION) python3 python 'py -$(PYTHON_VERSION)'; do \
		if $$python $(IS_REQUIRED_VERSION); then exec $$python -m venv $$clear $(VENV); fi; \
	done; \
	uv=uv; \
	if ! command -v uv >/dev/null; then \
		tools=$$(mktemp -d); trap 'rm -rf "$$tools"' EXIT; uv="$$tools/$(SCRIPTS)/python -m uv"; \
		(cd "$$tools" && python3 -m venv . && $(SCRIPTS)/python -m pip install --quiet uv) >/dev/null 2>&1; \
	fi; \
	$$uv venv --seed $$clear --python $(PYTHON_VERSION) $(VENV) || { \
		echo "wbd needs Python $(PYTHON_VERSION): install it from python.org, then run make again." >&2; exit 1; }

# Without retries, an index that does not answer costs at most the timeout.
cpu-torch:
	@if [ "$$(uname)" = Linux ] && ! command -v nvidia-smi >/dev/null; then \
		echo "Installing PyTorch's CPU build"; \
		$(BIN)/python -m pip install --quiet --no-deps --retries 0 --timeout 6 \
			--index-url $(CPU_INDEX) torch 2>/dev/null || echo "Its index does not answer; taking the default build"; \
	fi

demo: $(READY)
	$(BIN)/accelerate launch run_wbd.py --model_name_or_path bert-base-chinese $(ARGS)

test: $(READY)
	$(BIN)/pytest $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

dataset: $(READY)
	$(BIN)/python -m wbd_dataset build $(ARGS)

ready-model: $(READY)
	$(BIN)/python -m ready_model $(ARGS)

experiments: $(READY)
	$(BIN)/python -m experiments.grid --results $(RESULTS) $(ARGS)
	$(BIN)/python -m experiments.report --results $(RESULTS)

report: $(READY)
	$(BIN)/python -m experiments.report --results $(RESULTS)
