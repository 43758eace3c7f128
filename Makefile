# Every target makes the environment that it needs. Only Python 3.10+ and Java 17 must be there already.
PYTHON ?= python3
RUN := .venv/bin

LAKE := -m pytest tests/lake -m
# Clusters of that age have numpy 1, which recent pyarrow refuses.
OLDEST := 'pyspark==3.5.*' 'numpy<2' 'pyarrow<21'
FETCH := -m tests.lake.platforms.jars
PIP_INSTALL := -m pip install --quiet --no-compile --editable

LAKE_TESTS := $(addprefix test-lake-,oldest delta iceberg hadoop connect)

.PHONY: demo demo-lake test test-browser test-deployment test-oldest test-lake $(LAKE_TESTS)
.PHONY: environments lint bench dist clean

demo: .venv/.spark
	@$(RUN)/python examples/demo.py

demo-lake: .venv-delta/.ready
	@.venv-delta/bin/python examples/demo_lake.py

test: .venv/.dev
	$(RUN)/pytest -m "not deployment and not browser" --numprocesses auto --maxprocesses 4 --dist loadfile

test-browser: .venv/.dev
	$(RUN)/pytest -m browser

# Separate executors, Spark Connect, killed runs and installed packages.
test-deployment: .venv/.dev dist
	$(RUN)/pytest -m deployment

# The end-to-end tests on Spark 3.5 with pandas 2.
test-oldest: .venv-oldest/.ready
	.venv-oldest/bin/pytest -m end_to_end

# Delta and Iceberg on Spark 3.5 and on the newest Spark that each supports, S3, HDFS, YARN, and Connect 4.0.
test-lake: $(LAKE_TESTS)

# The scripted histories run on the newest Sparks alone, which keeps CI within an hour.
test-lake-oldest: .venv/.jars
	.venv-oldest/bin/python $(LAKE) "delta or iceberg" --ignore tests/lake/test_histories.py

test-lake-connect: .venv-connect/.ready
	.venv-connect/bin/python $(LAKE) connect

test-lake-iceberg test-lake-delta: test-lake-%: .venv/.jars
	.venv-$*/bin/python $(LAKE) "$* or connect"

test-lake-hadoop: .venv/.jars dist
	$(RUN)/python $(LAKE) "s3 or hadoop"

# All that the tests need. With these made first, the tests can run side by side.
environments: .venv/.jars .venv-connect/.ready dist

lint: .venv/.dev
	$(RUN)/ruff check .
	$(RUN)/ruff format --check .
	$(RUN)/mypy
	$(RUN)/lint-imports

bench: .venv/.dev
	$(RUN)/python -m benchmarks.suites $(SUITES)

# The wheel, and an environment for --archives that holds all but PySpark.
dist: dist/neardup-env.tar.gz

dist/neardup-env.tar.gz: pyproject.toml tools/build_dist.py $(shell find lib -type f -not -name '*.pyc')
	$(PYTHON) tools/build_dist.py dist

clean:
	rm -rf .venv .venv-* .bench build dist

.venv/.spark .venv/.dev: .venv/.%: pyproject.toml
	@echo "Installing into .venv, which takes a few minutes the first time."
	@test -d .venv || $(PYTHON) -m venv .venv
	@$(RUN)/pip install --quiet --editable '.[$*]'
	@touch $@

# One after another, since they share Maven's folder.
.venv/.jars: .venv/.test-lake .venv-oldest/.lake .venv-iceberg/.ready .venv-delta/.ready
	$(RUN)/python $(FETCH) s3 minicluster
	.venv-oldest/bin/python $(FETCH) delta iceberg s3
	.venv-iceberg/bin/python $(FETCH) delta iceberg
	.venv-delta/bin/python $(FETCH) delta
	touch $@

.venv/.test-lake: .venv/.dev
	$(RUN)/python $(PIP_INSTALL) '.[dev,test-lake]'
	touch $@

.venv-delta/.ready .venv-iceberg/.ready: .venv-%/.ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(PIP_INSTALL) '.[$*,delta,connect,test-lake]'
	touch $@

# Spark 4.0, and the oldest numba that pyproject.toml allows.
.venv-connect/.ready: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(PIP_INSTALL) '.[connect,test-lake]' 'pyspark==4.0.*' 'numba==0.61.*'
	touch $@

.venv-oldest/.lake: .venv-oldest/.ready
	$(@D)/bin/python $(PIP_INSTALL) '.[delta,iceberg,test-lake]' $(OLDEST)
	touch $@

.venv-oldest/.ready: pyproject.toml
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/pip install --quiet --editable '.[spark,test]' $(OLDEST)
	touch $@
