# This project's recipes over five seeds.
output: results/seeds
seeds: [0, 1, 2, 3, 4]
only_recipes: [tuned, no_margin]
