"""The learned schedules, and the weights of the training loss."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from drl2o.plots import style
from drl2o.plots.style import Titles


def schedules(titles: Titles, table: pd.DataFrame) -> Figure:
    """The first seed's schedules in full, and the other seeds' as dots."""
    table = table[table["selected"]]
    horizons, parameters = style.shown_horizons(table), table["parameter"].unique()
    figure, grid = style.panels(len(parameters), len(horizons), sharex="col", sharey="row")
    for column, horizon in zip(grid.T, horizons, strict=True):
        for axes, parameter in zip(column, parameters, strict=True):
            rows = table[(table["horizon"] == horizon) & (table["parameter"] == parameter)]
            for (method, seed), part in rows.groupby(["method", "seed"], sort=False):
                look = style.look(method)
                if seed != table["seed"].iloc[0]:
                    look = {"color": look["color"], "linestyle": "", "marker": ".", "alpha": 0.5}
                axes.plot(part["k"], part["value"], **look)
        column[0].set_title(f"K = {horizon}")
        style.whole_numbers(column[-1], "Iteration k")
    for axes, parameter in zip(grid[:, 0], parameters, strict=True):
        axes.set(ylabel=parameter, yscale="log")
    style.legend(figure)
    return figure


def weights(discount: float, horizon: int) -> Figure:
    figure, ((axes,),) = style.panels(1, 1)
    steps = np.arange(1, horizon + 1)
    axes.bar(steps, discount ** (horizon - steps))
    axes.set(ylabel=f"Weight ${discount:g}^{{K-k}}$", title=f"K = {horizon}")
    style.whole_numbers(axes, "Iteration k")
    return figure
