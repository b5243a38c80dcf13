PYTHON ?= python$(shell cat .python-version)
CORES ?= all

.PHONY: quick install docs test test-all test-slurm bench

quick: install
	.venv/bin/snakemake --cores $(CORES) --configfile workflow/presets/quick.yaml

install: .venv/installed

.venv/installed: pyproject.toml envs/constraints.txt
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --constraint envs/constraints.txt --editable '.[test]'
	touch $@

test: install
	.venv/bin/python -m pytest --numprocesses 2 --dist loadfile -m 'not slow'

test-all: install
	.venv/bin/python -m pytest --numprocesses 2 --dist loadfile

# The pages link to files outside docs/, so the site is built from a copy of all that they name.
docs: install
	.venv/bin/python -m pip install --quiet --constraint envs/constraints.txt --editable '.[docs]'
	rm -rf build/pages && mkdir -p build/pages
	tar --create --exclude __pycache__ *.md *.cff LICENSE config.yaml docs examples results/published src workflow \
		| tar --extract --directory build/pages
	.venv/bin/mkdocs build --strict

test-slurm: install
	tests/slurm/run.sh

# The rivals get their own environment, since skglm's Numba needs an older NumPy.
bench: install
	$(PYTHON) -m venv build/rivals
	grep -v '^numpy=' envs/constraints.txt > build/rivals/constraints.txt
	build/rivals/bin/python -m pip install --quiet --constraint build/rivals/constraints.txt --editable '.[bench]'
	build/rivals/bin/python -m benchmarks.solving
	.venv/bin/python -m benchmarks.commands
	.venv/bin/python -m benchmarks

docs/rulegraph.svg: Snakefile $(wildcard workflow/rules/*.smk) | install
	.venv/bin/snakemake --rulegraph --forceall | dot -Tsvg -o $@
