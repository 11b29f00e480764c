# ONNX Runtime decides the version of Python. The first of these that has it is used; PYTHON=... names another.
VERSION := $(shell cat .python-version)
PYTHON ?= $(shell for python in python$(VERSION) python3 python "$$(uv python find $(VERSION) 2>/dev/null)"; do \
	"$$python" -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(VERSION)")' 2>/dev/null \
	&& echo "$$python" && break; done)
NO_PYTHON = Python $(VERSION) was not found. Install it with `uv python install $(VERSION)` or from python.org, \
	or name it: make PYTHON=/path/to/python
VENV = "$(or $(PYTHON),$(error $(NO_PYTHON)))" -m venv --clear
# INSTALL='uv pip install --python .venv' is several times faster.
INSTALL ?= .venv/bin/pip install

.PHONY: demo test lint python starter-vibration

demo: .venv-demo/installed
	.venv-demo/bin/mouthed demo

test: .venv/installed
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses 2 --dist loadfile

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

python:
	@echo "$(or $(PYTHON),$(error $(NO_PYTHON)))"

# The other starters are made by scripts in tools/.
starter-vibration: .venv/installed
	people=$$(mktemp -d) && trap 'rm -rf "$$people"' EXIT && \
	.venv/bin/mouthed simulate vibration "$$people" --speakers 300 --takes 8 --attacks 0 --moving 0 --seed 1 && \
	.venv/bin/mouthed auth train "$$people/manifest.csv" --preset small --steps 3000 \
		--out src/mouthed/sensors/vibration/starter --overwrite
	chmod -R a+rX src/mouthed/sensors/vibration/starter

# Enough to read a webcam or a video, without PyTorch.
.venv-demo/installed: pyproject.toml .python-version
	$(VENV) .venv-demo
	.venv-demo/bin/pip install --quiet --editable '.[video]'
	touch $@

.venv/installed: pyproject.toml .python-version
	$(VENV) .venv
	$(INSTALL) --quiet --editable '.[dev]'
	$(INSTALL) --quiet --no-deps dp-accounting
	touch $@
