#!/usr/bin/env bash
# Run from the checkout, with the environment active. Snakemake does so after building it.
set -euo pipefail
python -m pip install --constraint envs/constraints.txt --editable .
