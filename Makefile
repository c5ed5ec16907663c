PYTHON ?= python3
UV_VERSION := 0.14.0
UV := .tools/uv/bin/uv
BIN := .venv/bin

.PHONY: setup example test lint benchmark

setup: .venv/.synced

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv==$(UV_VERSION)

.venv/.synced: pyproject.toml uv.lock | $(UV)
	$(UV) sync --quiet --frozen --python $(PYTHON)
	@touch $@

example: setup
	@mkdir -p build/example
	@for samples in hasty careful; do \
		echo "== examples/code/$$samples.jsonl"; \
		STEELYARD_HOME=build/example/home $(BIN)/steelyard code evaluate \
			--dataset examples/code/tasks.jsonl --samples examples/code/$$samples.jsonl \
			--output-file build/example/$${samples}_eval_results.json || exit; \
	done

test: setup
	$(BIN)/pytest $(PYTEST_FLAGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.tools/evalplus/bin/evalplus.evaluate: | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) .tools/evalplus
	$(UV) pip install --quiet --python .tools/evalplus evalplus==0.3.1

benchmark: setup .tools/evalplus/bin/evalplus.evaluate
	$(BIN)/python benchmarks/judge.py --peer .tools/evalplus/bin/evalplus.evaluate
	$(BIN)/python benchmarks/judge_costs.py
