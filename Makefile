PYTHON ?= python3
UV_VERSION := 0.14.0
UV := .tools/uv/bin/uv
BIN := .venv/bin
MODELS := .tools/models
DOTNET := .tools/dotnet

.PHONY: setup example test lint benchmark

setup: .venv/.synced

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv==$(UV_VERSION)

.venv/.synced: pyproject.toml uv.lock | $(UV)
	$(UV) sync --quiet --frozen --python $(PYTHON)
	@touch $@

example: export STEELYARD_HOME := build/example/home
example: setup
	@rm -rf build/example && mkdir -p build/example
	@for samples in hasty careful; do \
		echo "== Judging examples/code/$$samples.jsonl"; \
		$(BIN)/steelyard code evaluate \
			--dataset examples/code/tasks.jsonl --samples examples/code/$$samples.jsonl \
			--output-file build/example/$${samples}_eval_results.json || exit; \
		echo; \
	done
	@echo "== Running three versions of a digit reader"
	@for reader in nearest_mean nearest_neighbour three_neighbours; do \
		$(BIN)/steelyard run examples/digits/digits.py:benchmark \
			--candidate examples/digits/readers.py:$$reader > build/example/$$reader.txt || exit; \
	done
	@echo && $(BIN)/steelyard rank digits
	@echo && $(BIN)/steelyard compare nearest_mean@1 nearest_neighbour@1

# The tests of real models run here, which keeps torch out of .venv. uv does not read pip's
# settings, so a CPU build of torch that pip would find is pointed out to it.
$(MODELS)/.synced: pyproject.toml Makefile | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) $(MODELS)
	$(UV) pip install --quiet --python $(MODELS) --no-compile-bytecode \
		$(addprefix --find-links ,$(PIP_FIND_LINKS)) --editable '.[hf,openai]' \
		torch==2.13.0 'transformers[serving]==5.27.1' peft pytest
	@touch $@

# Without a .NET SDK, or micromamba to install one, the tests of C# skip.
$(DOTNET)/.installed:
	micromamba create --quiet --yes --prefix $(abspath $(DOTNET)) \
		--override-channels --channel conda-forge dotnet-sdk=8
	@touch $@

test: export PATH := $(PATH):$(abspath $(DOTNET))/lib/dotnet
test: $(if $(shell command -v dotnet),,$(if $(shell command -v micromamba),$(DOTNET)/.installed))
# Where Python may not write bytecode, every command that a test starts would compile our source.
test: setup $(MODELS)/.synced
	$(BIN)/python -m compileall -q -x 'benchmarks-game|pairs/(corpus/|bundled_tasks|languages)' src
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(PYTEST_FLAGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.tools/evalplus/bin/evalplus.evaluate: | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) .tools/evalplus
	$(UV) pip install --quiet --python .tools/evalplus evalplus==0.3.1

BENCHMARKS := $(addprefix benchmark-,judge generation efficiency programs engine viewer cluster growth)
.PHONY: $(BENCHMARKS)
benchmark: $(BENCHMARKS)

benchmark-judge: setup .tools/evalplus/bin/evalplus.evaluate
	$(BIN)/python benchmarks/judge.py --peer .tools/evalplus/bin/evalplus.evaluate
	$(BIN)/python benchmarks/judge_costs.py

benchmark-generation: setup .tools/evalplus/bin/evalplus.evaluate
	$(BIN)/python benchmarks/generation.py --peer .tools/evalplus/bin/evalplus.codegen
	$(BIN)/python benchmarks/extraction.py --peer .tools/evalplus/bin/evalplus.sanitize

benchmark-efficiency: setup
	$(BIN)/python benchmarks/curation.py --keep build/curated
	$(BIN)/python benchmarks/efficiency.py build/curated/two.jsonl --every 4

benchmark-programs: setup
	$(BIN)/python benchmarks/launcher.py
	$(BIN)/python benchmarks/gate.py --streams 2

benchmark-cluster: setup
	$(BIN)/python benchmarks/cluster.py

benchmark-growth: setup
	$(BIN)/python benchmarks/growth.py

benchmark-viewer: setup
	$(BIN)/python benchmarks/viewer.py

.tools/harnesses/bin/inspect: | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) .tools/harnesses
	$(UV) pip install --quiet --python .tools/harnesses pydantic-evals==2.85.0 inspect-ai==0.3.299

benchmark-engine: setup .tools/harnesses/bin/inspect
	$(BIN)/python benchmarks/engine.py --peers .tools/harnesses/bin/python
	$(BIN)/python benchmarks/interval_coverage.py
