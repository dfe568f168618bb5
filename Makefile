PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test bench gpu docs gallery

demo: .venv/.demo
	$(BIN)/regretless run examples/testbed.toml

test: .venv/.test .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n auto
	@$(BIN)/python tests/postgres_server.py

bench: .venv/.bench
	$(BIN)/python benchmarks/run.py

gpu: .venv/.test .venv/.gpu
	$(BIN)/python -c "from regretless.engine.cuda.launch import cupy; cupy()"
	$(BIN)/pytest tests/test_cuda.py
	$(BIN)/python benchmarks/gpu.py

docs: .venv/.docs
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs site
	@echo "Open site/index.html"

gallery: .venv/.demo
	$(BIN)/python docs/draw_gallery.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

# A stamp file records that one goal's packages are installed.
.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".$(if $(filter demo,$*),,[$*])"
	touch $@
