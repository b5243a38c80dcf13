# What a job asks of a cluster: threads, memory in MB and minutes. An entry `rule/experiment`
# replaces values for that experiment. The n-th attempt of a job gets n times the memory and time.
# The comments give the largest measured peak and time, at full size on an AMD EPYC core. Each
# job's own are in the .tsv file beside its log.
training_sets: {threads: 1, mem_mb: 1000, runtime: 5} # 440 MB, 4 s
training_sets/inpainting: {mem_mb: 1500, runtime: 20} # 630 MB, 220 s
held_out_sets: {threads: 1, mem_mb: 1000, runtime: 10} # 430 MB, 57 s
stressed_set: {threads: 1, mem_mb: 1500, runtime: 10} # 740 MB, 49 s
train: {threads: 1, mem_mb: 1500, runtime: 15} # 780 MB, 140 s; minutes for each run in the grid
select: {threads: 1, mem_mb: 1500, runtime: 5} # 900 MB, 7 s
evaluate: {threads: 1, mem_mb: 1000, runtime: 5} # 480 MB, 14 s
certify: {threads: 1, mem_mb: 2500, runtime: 10} # 1,320 MB, 84 s
reconstruct: {threads: 1, mem_mb: 1000, runtime: 5} # 520 MB, 6 s
reevaluate: {threads: 1, mem_mb: 2000, runtime: 30} # not measured: `evaluate` at every horizon
