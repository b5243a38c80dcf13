"""Marčenko-Pastur quadratics (the paper's Appendix D.1)."""

from typing import Any, Self

import numpy as np
from pydantic import model_validator

from drl2o.errors import InputError
from drl2o.experiments.base import Draw, Experiment
from drl2o.learning.recipes import Count, NonNegative, Positive

MAX_REJECTIONS = 1000


class Quadratics(Experiment):
    """Q = σ²XᵀX/rows with σ = (√L + √μ)/2 and its spectrum in [μ, L]; x0 uniform in a ball."""

    problem = "quadratic"
    unstored = ("Q",)

    rows: Count
    dimension: Count
    mu: NonNegative
    L: Positive
    radius: Positive

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.mu >= self.L:
            raise ValueError(f"mu = {self.mu:g} must be less than L = {self.L:g}")
        return self

    def sample(self, draw: Draw) -> dict[str, Any]:
        direction = draw.random.standard_normal((draw.size, self.dimension))
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
        length = self.radius * draw.random.random((draw.size, 1)) ** (1 / self.dimension)
        Q = np.stack([self._matrix(draw.random) for _ in range(draw.size)])
        return {"Q": Q, "x0": length * direction, "mu": self.mu, "L": self.L, "radius": self.radius}

    def _matrix(self, random: np.random.Generator) -> np.ndarray:
        sigma = (np.sqrt(self.L) + np.sqrt(self.mu)) / 2
        for _ in range(MAX_REJECTIONS):
            X = sigma * random.standard_normal((self.rows, self.dimension))
            Q = X.T @ X / self.rows
            spectrum = np.linalg.eigvalsh(Q)
            if self.mu - 1e-12 * self.L <= spectrum[0] and spectrum[-1] <= self.L:
                return Q
        raise InputError(
            f"none of {MAX_REJECTIONS} matrices had its spectrum in [{self.mu:g}, {self.L:g}]: "
            "raise 'rows' or lower 'dimension'"
        )


EXPERIMENT = Quadratics
