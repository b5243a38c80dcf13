# This project's recipes over five seeds, at the horizons that are published.
output: results/seeds
seeds: [0, 1, 2, 3, 4]
only_recipes: [tuned, no_margin]

experiments:
  inpainting: {horizons: [1, 3, 5, 10]}
