"""Figures. Each function takes the titles of the sets and tidy tables, and gives a figure."""
