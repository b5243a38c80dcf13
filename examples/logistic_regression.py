"""Learn Nesterov's method for logistic regression on samples of the breast cancer data set."""

import jax.numpy as jnp
import numpy as np
from sklearn.datasets import load_breast_cancer

import drl2o
from drl2o.problems.arrays import Spec
from drl2o.problems.minimisation import SmoothProblem


class LogisticRegression(SmoothProblem):
    """min mean log(1 + exp(−y·Xw)) + ridge·‖w‖²/2, with the labels y in {−1, 1}."""

    arrays = {"X": Spec("mn"), "y": Spec("m"), "ridge": Spec("")}
    algorithm = "nesterov"

    def objective(self, instance, w):
        margins = instance["y"] * (instance["X"] @ w)
        return jnp.mean(jnp.logaddexp(0.0, -margins)) + instance["ridge"] * (w @ w) / 2

    def curvature(self):
        X, ridge = self["X"], self["ridge"]
        return np.linalg.norm(X, 2, axis=(1, 2)) ** 2 / (4 * X.shape[1]) + ridge, ridge


PROBLEM = LogisticRegression  # so that `--problem examples/logistic_regression.py` finds it


def main():
    X, y = load_breast_cancer(return_X_y=True)
    rng = np.random.default_rng(0)
    seen, unseen = np.split(rng.permutation(len(y)), [400])
    X = (X - X[seen].mean(axis=0)) / X[seen].std(axis=0)

    def instances(patients, count):
        rows = np.array([rng.choice(patients, 80, replace=False) for _ in range(count)])
        return drl2o.make_problem(PROBLEM, {"X": X[rows], "y": 2 * y[rows] - 1, "ridge": 0.01})

    problem = instances(seen, 200)
    drl2o.check_conformance(problem.take(slice(3)))
    schedule = drl2o.learn(problem, horizon=5, epsilon=1e-3)
    print("certificate:", schedule.report["certificate"])
    losses = drl2o.evaluate(instances(unseen, 100), schedule)
    print(losses[["loss", "nesterov", "silver", "constant"]].mean())
    return schedule, losses


if __name__ == "__main__":
    main()
