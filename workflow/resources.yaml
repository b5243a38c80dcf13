# What a job asks of a cluster: threads, memory in MB and minutes. An entry `rule/experiment`
# replaces values for that experiment. The n-th attempt of a job gets n times the memory and time.
# These are estimates. Each job's measured time and memory are in the .tsv file beside its log.
training_sets: {threads: 1, mem_mb: 1500, runtime: 10}
training_sets/inpainting: {mem_mb: 2000, runtime: 20}
held_out_sets: {threads: 1, mem_mb: 1500, runtime: 10}
stressed_set: {threads: 1, mem_mb: 1000, runtime: 5}
train: {threads: 1, mem_mb: 2000, runtime: 15} # minutes for each run in the job's grid
select: {threads: 1, mem_mb: 1500, runtime: 10}
evaluate: {threads: 1, mem_mb: 1500, runtime: 10}
certify: {threads: 1, mem_mb: 4000, runtime: 20}
reconstruct: {threads: 1, mem_mb: 1500, runtime: 5}
reevaluate: {threads: 1, mem_mb: 2000, runtime: 30}
