PYTHON ?= python3
CORES ?= all

.PHONY: quick install test test-slurm bench

quick: install
	.venv/bin/snakemake --cores $(CORES) --configfile workflow/presets/quick.yaml

install: .venv/installed

.venv/installed: pyproject.toml envs/constraints.txt
	test -x .venv/bin/python || $(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --constraint envs/constraints.txt --editable '.[test]'
	touch $@

test: install
	.venv/bin/python -m pytest --numprocesses 2 --dist loadfile

test-slurm: install
	tests/slurm/run.sh

bench: install
	.venv/bin/python -m benchmarks

docs/rulegraph.svg: Snakefile $(wildcard workflow/rules/*.smk) | install
	.venv/bin/snakemake --rulegraph --forceall | dot -Tsvg -o $@

docs/reproduction.md: $(wildcard results/published/*/*.md) | install
	.venv/bin/python docs/embed.py $@
