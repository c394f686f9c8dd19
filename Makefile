PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
HADOOP ?= 0.20.2
CLUSTER := hadoop_conf/test-cluster
PACKAGES := redis-server chromium openjdk-17-jre-headless
JAR := mrjob_lelb/_backends/hadoop/shim.jar
JSON_LIBRARIES := $(addprefix build/json/,simplejson ujson python-rapidjson)

.PHONY: run bytecode test test-slow test-tools lint docs tools jar check-jar cluster-up cluster-down test-cluster test-cluster-all
.PHONY: bench bench-cluster bench-traffic bench-spark reproduce

run: $(VENV)/.base
	$(BIN)/mrjob-lelb wordcount examples/data/wordnet-excerpt.txt --top 5
	$(BIN)/mrjob-lelb sort examples/data/flights-excerpt.csv --csv --header -k dep_delay:nr --limit 5

# As pip does for an installed copy. Where Python may not write them itself, every command would compile anew.
bytecode: $(VENV)/.base
	@$(BIN)/python -m compileall -q mrjob_lelb

test: $(VENV)/.dev bytecode
	$(BIN)/pytest --numprocesses auto

test-slow: $(VENV)/.dev bytecode
	$(BIN)/pytest --numprocesses auto -m 'slow and not tools'

test-tools: $(VENV)/.dev $(VENV)/.spark tools
	$(BIN)/pytest --numprocesses auto -m 'tools and not cluster'

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/mypy --strict mrjob_lelb

docs: $(VENV)/.base
	$(BIN)/python -m docs.tools.options

$(VENV)/.base: setup.cfg setup.py $(shell find mrjob_lelb -name '*.[ch]')
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	@touch $@

$(VENV)/.dev $(VENV)/.bench $(VENV)/.spark: $(VENV)/.%: $(VENV)/.base
	$(BIN)/pip install -q -e '.[$*]'
	@touch $@

# Some tests start a real Redis server, a real browser, Spark, or the oldest Python that a worker may have.
tools: bytecode $(JSON_LIBRARIES)
	@$(BIN)/python -c 'from tests.support import python38; python38()' 2>/dev/null || \
	  micromamba create -y -q -p $(CURDIR)/build/python3.8 -c conda-forge python=3.8
	@command -v redis-server >/dev/null && command -v chromium >/dev/null && command -v java >/dev/null || \
	  { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $(PACKAGES); } || \
	  { echo "install $(PACKAGES), or run this as root on Debian" >&2; exit 1; }

# mrjob uses any of these that it can import, so each stays out of the venv, in a directory of its own.
$(JSON_LIBRARIES): | $(VENV)/.base
	$(BIN)/pip install -q --no-deps --target $@ $(@F)

jar:
	$(PYTHON) shim/build.py $(JAR)

check-jar:
	@mkdir -p build
	$(MAKE) jar JAR=build/shim.jar
	cmp build/shim.jar $(JAR)

cluster-up:
	$(CLUSTER) up $(HADOOP)

cluster-down:
	$(CLUSTER) down

test-cluster: $(VENV)/.dev $(VENV)/.spark tools
	$(BIN)/pytest -m 'cluster and not stress' tests/cluster

test-cluster-all: $(VENV)/.dev $(VENV)/.spark tools
	$(BIN)/pytest -m cluster tests/cluster

bench: $(VENV)/.bench $(VENV)/.spark tools
	$(BIN)/python -m benchmarks.targets $(ONLY)

bench-cluster: $(VENV)/.bench $(VENV)/.spark tools
	$(BIN)/python -m benchmarks.backends.on_cluster $(ONLY)

bench-traffic: $(VENV)/.bench tools
	$(BIN)/python -m benchmarks.backends.cluster_traffic $(ONLY)

bench-spark: $(VENV)/.bench $(VENV)/.spark tools
	$(BIN)/python -m benchmarks.backends.on_spark $(ONLY)

reproduce: $(VENV)/.bench tools
	$(BIN)/python -m benchmarks.reproduce $(ONLY)
