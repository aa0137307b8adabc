PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test

demo: .venv/.imdb
	$(BIN)/newtoncg train imdb --model rnn --out runs/demo --overwrite
	printf '%s\n' "A wonderful film: moving, funny and beautifully acted." \
		"A dull, badly written mess and a waste of two hours." | $(BIN)/newtoncg predict runs/demo

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest

$(BIN)/python:
	$(PYTHON) -m venv .venv

# .venv/.NAME marks the extra NAME as installed.
.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@
