# Every target makes the environment that it needs. Only Python 3.10+ and Java 17 must be there already.
PYTHON ?= python3
RUN := .venv/bin

.PHONY: demo test test-deployment test-oldest lint bench dist clean

demo: .venv/.spark
	@$(RUN)/python examples/demo.py

test: .venv/.dev
	$(RUN)/pytest -m "not deployment"

# Separate executors, Spark Connect, killed runs and installed packages.
test-deployment: .venv/.dev dist
	$(RUN)/pytest -m deployment

# The end-to-end tests on Spark 3.5 with pandas 2.
test-oldest: .venv-oldest/.ready
	.venv-oldest/bin/pytest -m end_to_end

lint: .venv/.dev
	$(RUN)/ruff check .
	$(RUN)/ruff format --check .
	$(RUN)/mypy
	$(RUN)/lint-imports

bench: .venv/.dev
	$(RUN)/python -m benchmarks.suites $(SUITES)

# The wheel, and an environment for --archives that holds all but PySpark.
dist:
	$(PYTHON) tools/build_dist.py dist

clean:
	rm -rf .venv .venv-oldest .bench build dist

.venv/.spark .venv/.dev: .venv/.%: pyproject.toml
	@echo "Installing into .venv, which takes a few minutes the first time."
	@test -d .venv || $(PYTHON) -m venv .venv
	@$(RUN)/pip install --quiet --editable '.[$*]'
	@touch $@

# Clusters of that age have numpy 1, which recent pyarrow refuses.
.venv-oldest/.ready: pyproject.toml
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/pip install --quiet --editable '.[spark,test]' 'pyspark==3.5.*' 'numpy<2' 'pyarrow<21'
	touch $@
