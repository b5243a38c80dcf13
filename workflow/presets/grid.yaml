# The paper's protocol with its whole grid, at three horizons, as a recipe to publish beside `paper`.
output: results/grid
only_recipes: [grid]

recipes:
  grid:
    base: paper
    metric: gap
    learning_rates: [1.0e-5, 1.0e-4, 1.0e-3]
    weight_decays: [0, 1.0e-5, 1.0e-4, 1.0e-3]

experiments:
  quadratic: {recipes: {grid: {horizons: [5, 10, 15]}}}
  lasso: {recipes: {grid: {horizons: [5, 10, 15]}}}
  inpainting: {recipes: {grid: {horizons: [5, 10]}}}
