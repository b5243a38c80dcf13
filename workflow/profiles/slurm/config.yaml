# See docs/cluster.md. Each rule's threads, memory and run time are in workflow/resources.yaml.
executor: slurm
jobs: 100
local-cores: 2
retries: 2
latency-wait: 60
slurm-status-command: squeue # works without accounting too

# default-resources:
#   slurm_partition: main
#   slurm_account: my_account
# set-resources:
#   train:
#     gpu: 1
