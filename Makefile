PYTHON ?= python3
CORES ?= all

.PHONY: quick install docs test test-floors test-slurm bench

quick: install
	.venv/bin/snakemake --cores $(CORES) --configfile workflow/presets/quick.yaml

install: .venv/installed

.venv/installed: pyproject.toml envs/constraints.txt
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --constraint envs/constraints.txt --editable '.[test]'
	touch $@

test: install
	.venv/bin/python -m pytest --numprocesses 2 --dist loadfile

# The pages link to files outside docs/, so the site is built from a copy of all that they name.
docs: install
	.venv/bin/python -m pip install --quiet --constraint envs/constraints.txt --editable '.[docs]'
	rm -rf build/pages && mkdir -p build/pages
	tar --create --exclude __pycache__ *.md *.cff LICENSE config.yaml docs examples results/published src workflow \
		| tar --extract --directory build/pages
	.venv/bin/mkdocs build --strict

# The lowest versions that pyproject.toml allows, which have wheels for Python 3.11.
FLOORS ?= build/floors
TESTS ?= tests
test-floors:
	$(PYTHON) -m venv --clear $(FLOORS)
	$(FLOORS)/bin/python -m pip install --quiet uv
	$(FLOORS)/bin/uv pip install --python $(FLOORS) --resolution lowest-direct --editable . \
		$$(grep -E '^(hypothesis|PEPit|pytest|scikit-learn)==' envs/constraints.txt)
	$(FLOORS)/bin/python -m pytest $(TESTS)

test-slurm: install
	tests/slurm/run.sh

bench: install
	.venv/bin/python -m pip install --quiet --constraint envs/constraints.txt --editable '.[bench]'
	.venv/bin/python -m benchmarks.solving
	.venv/bin/python -m benchmarks.commands
	.venv/bin/python -m benchmarks

docs/rulegraph.svg: Snakefile $(wildcard workflow/rules/*.smk) | install
	.venv/bin/snakemake --rulegraph --forceall | dot -Tsvg -o $@
