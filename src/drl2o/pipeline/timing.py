"""The time of a training step: the paper's Tables 1 to 3, and ours."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from drl2o.plots.labels import label

HORIZONS = (1, 5, 10, 15)

# Mean seconds at these horizons, as the paper reports them for four cores of its cluster.
PAPER: dict[str, dict[str, tuple[float, ...]]] = {
    "quadratic": {
        "l2o": (0.003, 0.006, 0.009, 0.011),
        "dr-l2o": (1.181, 1.740, 1.969, 11.064),
        "opt-pep": (0.009, 0.017, 0.050, 0.202),
    },
    "lasso": {
        "l2o": (0.006, 0.015, 0.025, 0.037),
        "l2o-alista": (0.004, 0.011, 0.020, 0.029),
        "dr-l2o": (0.144, 0.825, 2.993, 14.697),
        "opt-pep": (0.015, 0.050, 0.364, 2.008),
    },
    "inpainting": {
        "l2o": (0.119, 0.450, 0.845),
        "dr-l2o": (0.410, 3.755, 57.125),
        "opt-pep": (0.037, 0.371, 3.954),
    },
}


def step_times(times: pd.DataFrame) -> pd.DataFrame:
    """Mean and 2σ in seconds, over the seeds' steps, at the paper's horizons and the largest."""
    shown = times[times["horizon"].isin([*HORIZONS, times["horizon"].max()])]
    rows = []
    for method in shown["method"].unique():
        for horizon, part in shown[shown["method"] == method].groupby("horizon"):
            variance = (part["deviation"] ** 2).mean() + part["seconds"].var(ddof=0)
            rows.append((method, horizon, part["seconds"].mean(), 2 * np.sqrt(variance)))
    return pd.DataFrame(rows, columns=["method", "K", "seconds", "two_sigma"])


def as_printed(table: pd.DataFrame) -> pd.DataFrame:
    """`step_times` in the layout of the paper's tables."""
    spread = [f"{row.seconds:.4f} ± {row.two_sigma:.4f}" for row in table.itertuples()]
    return pd.DataFrame(
        {"Framework": table["method"].map(label), "K": table["K"], "Time (s)": spread}
    )


def beside_paper(experiment: str, times: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A column of mean seconds for the paper, and one for each of our recipes."""
    reported = {
        (method, horizon): seconds
        for method, row in PAPER.get(experiment, {}).items()
        for horizon, seconds in zip(HORIZONS, row, strict=False)
    }
    ours = {
        f"Ours, {recipe} (s)": step_times(table).set_index(["method", "K"])["seconds"]
        for recipe, table in times.items()
    }
    table = pd.concat(ours, axis=1, sort=False)
    table.insert(0, "Reported (s)", [reported.get(key, np.nan) for key in table.index])
    return table.rename(index=label, level="method").reset_index(names=["Framework", "K"])
