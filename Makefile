PYTHON ?= python3

.PHONY: demo test lint starter-depth starter-sonar starter-vibration

demo: .venv-demo/installed
	.venv-demo/bin/mouthed demo

test: .venv/installed
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses 2 --dist loadfile

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# Simulates 11 GB of recordings into a temporary folder.
starter-depth: .venv/installed
	people=$$(mktemp -d) && trap 'rm -rf "$$people"' EXIT && \
	.venv/bin/mouthed simulate depth "$$people" --speakers 500 --takes 4 --seed 1 && \
	.venv/bin/mouthed train "$$people/manifest.csv" --grammar "$$people/grammar.jsgf" --steps 8000 \
		--out src/mouthed/starters/depth --overwrite
	chmod -R a+rX src/mouthed/starters

starter-sonar: .venv/installed
	people=$$(mktemp -d) && trap 'rm -rf "$$people"' EXIT && \
	.venv/bin/mouthed simulate sonar "$$people" --speakers 1000 --takes 3 --seed 1000 && \
	.venv/bin/mouthed train "$$people/manifest.csv" --grammar "$$people/grammar.jsgf" --preset large --minutes 10 \
		--out src/mouthed/starters/sonar --overwrite
	chmod -R a+rX src/mouthed/starters

starter-vibration: .venv/installed
	people=$$(mktemp -d) && trap 'rm -rf "$$people"' EXIT && \
	.venv/bin/mouthed simulate vibration "$$people" --speakers 300 --takes 8 --attacks 0 --moving 0 --seed 1 && \
	.venv/bin/mouthed auth train "$$people/manifest.csv" --preset small --steps 3000 \
		--out src/mouthed/starters/vibration --overwrite
	chmod -R a+rX src/mouthed/starters

# The base install: no PyTorch.
.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet torch==2.13.0 --editable '.[dev]'
	.venv/bin/pip install --quiet --no-deps dp-accounting
	touch $@
