PYTHON ?= python3
FORM ?= quick
BIN := .venv/bin

.PHONY: demo test bench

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

bench: .venv/.bench
	$(BIN)/python -m benchmarks.race $(FORM)

$(BIN)/python:
	$(PYTHON) -m venv .venv

# .venv/.NAME marks the extra NAME as installed.
.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
