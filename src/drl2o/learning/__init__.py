"""Recipes, the training loop, selection, evaluation and certificates."""
