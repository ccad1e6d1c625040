PYTHON ?= python3

.PHONY: demo test lint

demo: .venv/.lite
	.venv/bin/mmdet-sar demo

test: .venv/.test
	.venv/bin/python -m pytest -q

lint: .venv/.lint
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

.venv/bin/pip:
	$(PYTHON) -m venv .venv

# One stamp for each extra.
.venv/.%: pyproject.toml | .venv/bin/pip
	.venv/bin/python -m pip install --quiet --editable '.[lite,$*]'
	touch $@
