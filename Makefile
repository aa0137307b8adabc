PYTHON ?= python3
DEVICE ?= cpu
FORM ?= $(if $(filter cpu,$(DEVICE)),quick,large)
BIN := .venv/bin
OLDEST_TORCH ?= 2.10.0
OLDEST := .venv/torch-$(OLDEST_TORCH)

.PHONY: demo test test-oldest bench

demo: .venv/.imdb
	$(BIN)/newtoncg train imdb --model rnn --max-length 128 --epochs 1 --out runs/demo --overwrite
	printf '%s\n' "A wonderful film: moving, funny and beautifully acted." \
		"A dull, badly written mess and a waste of two hours." | $(BIN)/newtoncg predict runs/demo
	$(BIN)/newtoncg compare imdb --model rnn --max-length 128 --epochs 1 \
		--lr 0.0003 --lr 0.001 --lr 0.003 --out runs/demo-compare --overwrite

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# The optimizers' tests on the oldest PyTorch that pyproject.toml accepts. Needs micromamba.
# It hides torch.autograd.backward from function modes, so one test of that call is left out.
test-oldest: $(OLDEST)/.dev
	OMP_NUM_THREADS=1 $(OLDEST)/bin/python -m pytest tests/optim tests/loops \
		--deselect "tests/optim/test_support.py::test_backward_in_the_closure[backward1]"

bench: .venv/.bench
	$(BIN)/python -m benchmarks.race $(FORM) --device $(DEVICE)

$(BIN)/python:
	$(PYTHON) -m venv .venv

# .venv/.NAME marks the extra NAME as installed.
.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@

# conda-forge has CPU builds of past releases, where PyPI's for Linux bring gigabytes of CUDA.
$(OLDEST)/.dev: pyproject.toml | $(BIN)/python
	micromamba create --quiet --yes --prefix ./$(OLDEST) --override-channels --channel conda-forge \
		python=3.11 pip "pytorch=$(OLDEST_TORCH)=cpu_*"
	$(OLDEST)/bin/python -m pip install --quiet "torch==$(OLDEST_TORCH)" --editable ".[dev]"
	touch $@
