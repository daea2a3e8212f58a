UV := $(or $(shell command -v uv),.tools/bin/uv)
BIN := .venv/bin

.PHONY: run test lint tour wheel bench

run: .venv/installed
	$(BIN)/bayescheck validate

test: .venv/installed
	$(BIN)/pytest -n 2 -q --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lib build/typed
	$(UV) pip install -q --no-deps --no-cache --target build/typed .
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../mypy -p bayescheck

tour: .venv/installed
	PATH="$(CURDIR)/$(BIN):$$PATH" jupyter execute examples/tour.ipynb

wheel: .venv/installed
	rm -rf build/lib dist
	$(UV) build -q --wheel
	.ci/installed $(abspath $(UV)) $(BIN)/python dist/*.whl

bench: .venv/installed
	$(UV) pip install -q --group bench
	$(BIN)/pytest -n 2 -q -m sweep
	for script in benchmarks/bench_*.py; do $(BIN)/python $$script || exit 1; done

.venv/installed: pyproject.toml .python-version .ci/link.py | $(UV)
	$(UV) venv -q --allow-existing .venv
	$(UV) pip install -q --python $(BIN)/python --editable . --group dev
	$(BIN)/python .ci/link.py
	touch $@

# Made outside the checkout, where .python-version cannot ask for a Python that is missing.
.tools/bin/uv:
	cd / && python3 -m venv "$(CURDIR)/.tools"
	.tools/bin/pip install -q uv
