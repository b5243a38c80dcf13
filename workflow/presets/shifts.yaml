# The default recipe against the baselines on the shift suite: five seeds at one horizon.
output: results/shifts
published: results/published/shifts
seeds: [0, 1, 2, 3, 4]
only_recipes: [tuned]
certificates: {clusters: 1}

experiments:
  quadratic:
    horizons: [15]
    methods: [l2o, augmented, penalised, dr-l2o, opt-pep]
    penalty_weights: [1.0e-6, 1.0e-4, 1.0e-2]
  lasso:
    horizons: [10]
    methods: [l2o, augmented, augmented-ista, penalised, dr-l2o, opt-pep, opt-pep-ista]
    penalty_weights: [1.0e-12, 1.0e-9, 1.0e-6]
  inpainting:
    horizons: [10]
    methods: [l2o, augmented, dr-l2o, opt-pep] # `penalised` takes seconds a step here
    sizes: {reference: 0}
