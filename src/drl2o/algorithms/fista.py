"""FISTA, the accelerated proximal gradient method. The first row's momentum has no effect."""

from collections.abc import Iterator

from jax import Array

from drl2o.algorithms.nesterov import standard, start
from drl2o.pep.contracts import Algorithm
from drl2o.pep.oracles import Oracles


def run(oracles: Oracles, schedule: Array) -> Iterator[Array]:
    x = previous = oracles.x0
    for step, momentum in schedule:
        y = x + momentum * (x - previous)
        x, previous = oracles.h.prox(y - step * oracles.f.grad(y), step), x
        yield x


ALGORITHM = Algorithm("fista", "composite", ("step", "momentum"), run, standard, start)
