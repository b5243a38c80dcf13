# Snakemake reads this profile unasked.
keep-going: true # the other experiments finish when one fails
rerun-incomplete: true
show-failed-logs: true
nolock: true # its lock outlives a killed run; the Snakefile takes one that does not
scheduler: greedy
