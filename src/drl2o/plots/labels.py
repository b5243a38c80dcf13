"""Printed names. This module loads without Matplotlib, for the tables."""


def label(method: str) -> str:
    """The printed name of a method or a baseline."""
    plain = ("constant", "silver", "chebyshev", "nesterov")
    return method.capitalize() if method in plain else method.upper()
