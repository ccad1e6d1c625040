PYTHON ?= python3

.PHONY: demo test lint

demo: .venv/.lite
	.venv/bin/mmdet-sar demo

test: .venv/.test
	OMP_NUM_THREADS=1 .venv/bin/python -m pytest -q -n 2

lint: .venv/.lint
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

.venv/bin/pip:
	$(PYTHON) -m venv .venv

# One stamp for each extra.
.venv/.%: pyproject.toml | .venv/bin/pip
	.venv/bin/python -m pip install --quiet --editable '.[lite,$*]'
	@# mmengine brings the OpenCV that needs a desktop's libraries, which servers lack.
	@.venv/bin/python -c 'import cv2' 2>/dev/null || { .venv/bin/python -m pip uninstall --quiet --yes opencv-python \
		&& .venv/bin/python -m pip install --quiet --force-reinstall --no-deps opencv-python-headless; }
	touch $@
