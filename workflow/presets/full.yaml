# The paper's whole grid of learning rates and weight decays: twelve runs in each `paper` job.
output: results/full
published: results/full/published

recipes:
  paper:
    learning_rates: [1.0e-5, 1.0e-4, 1.0e-3]
    weight_decays: [0, 1.0e-5, 1.0e-4, 1.0e-3]
