"""Function and operator classes, each given by its interpolation conditions."""
