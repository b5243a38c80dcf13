"""Convex quadratics in the class of quadratics, which is tighter than the smooth class."""

from drl2o.problems.quadratic import ExactQuadratic

PROBLEM = ExactQuadratic
