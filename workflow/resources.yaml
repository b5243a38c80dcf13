# What a job asks of a cluster: threads, memory in MB and minutes. An entry `rule/experiment`
# replaces values for that experiment. The n-th attempt of a job gets n times the memory and time.
# The comments give the largest measured peak and time, at full size on an AMD EPYC core. Each
# job's own are in the .tsv file beside its log.
training_sets: {threads: 1, mem_mb: 1000, runtime: 5} # 440 MB, 4 s
training_sets/inpainting: {mem_mb: 1500, runtime: 20} # 740 MB, 400 s
held_out_sets: {threads: 1, mem_mb: 1000, runtime: 10} # 660 MB, 140 s
stressed_set: {threads: 1, mem_mb: 1500, runtime: 10} # 730 MB, 15 s; the copies too
open: {threads: 1, mem_mb: 1500, runtime: 15} # 700 MB, 26 s
train: {threads: 1, mem_mb: 1500, runtime: 15} # 1,080 MB, 150 s; minutes for each run in the grid
select: {threads: 1, mem_mb: 1500, runtime: 5} # 810 MB, 3 s
evaluate: {threads: 1, mem_mb: 1000, runtime: 5} # 600 MB, 15 s
certify: {threads: 1, mem_mb: 2500, runtime: 15} # 1,560 MB, 230 s
reconstruct: {threads: 1, mem_mb: 1000, runtime: 5} # 590 MB, 5 s
reevaluate: {threads: 1, mem_mb: 2000, runtime: 30} # not measured: `evaluate` at every horizon
family: {threads: 1, mem_mb: 2000, runtime: 10} # learning or solving one of `applications`
