"""What changes as ε goes from 0, which is L2O, to infinity, which is OPT-PEP."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drl2o.plots import style
from drl2o.plots.style import Titles


def frontier(titles: Titles, losses: pd.DataFrame, radii: pd.DataFrame) -> Figure:
    """Test loss against each shifted loss and against the certified worst case."""
    keys = ["seed", "horizon", "method", "epsilon", "selected"]
    losses = losses[losses["method"].isin(style.LEARNED)]
    table = losses.pivot(index=keys, columns="set", values="mean").reset_index()
    # The two tables round ε differently.
    rounded = radii.assign(epsilon=[float(f"{epsilon:.7g}") for epsilon in radii["epsilon"]])
    table = table.merge(rounded, on=keys)
    shifts = [name for name in ("shifted", "second_shift") if name in table]
    measures = {name: f"Mean loss, {style.plain(titles[name])}" for name in shifts}
    measures["worst_case"] = "Worst case of the training loss"
    horizons = style.shown_horizons(table)
    figure, grid = style.panels(len(horizons), len(measures))
    for row, horizon in zip(grid, horizons, strict=True):
        for axes, (measure, text) in zip(row, measures.items(), strict=True):
            _path(axes, table[table["horizon"] == horizon], measure)
            axes.set(title=f"K = {horizon}", xlabel="Mean test loss", ylabel=text, xscale="log")
    style.legend(figure)
    return figure


def risk(titles: Titles, radii: pd.DataFrame) -> Figure:
    """Proposition 2: the trained robust risk rises from L2O's risk to OPT-PEP's."""
    horizons = style.shown_horizons(radii)
    figure, (row,) = style.panels(1, len(horizons))
    for axes, horizon in zip(row, horizons, strict=True):
        rows = radii[radii["horizon"] == horizon]
        robust = rows[rows["method"] == "dr-l2o"]
        mean = style.over_seeds(robust, "epsilon", ["robust", "empirical"])
        look = style.look("dr-l2o")
        axes.plot(mean["robust"], **look | {"label": "DR-L2O: robust risk"})
        own = {"label": "DR-L2O: empirical risk", "linestyle": ":", "markerfacecolor": "white"}
        axes.plot(mean["empirical"], **look | own)
        if rows["seed"].nunique() > 1:
            axes.plot(robust["epsilon"], robust["robust"], ".", color=look["color"], markersize=2)
        for method, column in (("l2o", "empirical"), ("opt-pep", "worst_case")):
            limit = rows.loc[rows["method"] == method, column].to_numpy()
            if len(limit):
                look = style.look(method)
                name = f"{look['label']}: {'empirical risk' if method == 'l2o' else 'worst case'}"
                axes.axhline(limit.mean(), color=look["color"], linestyle="--", label=name)
        axes.set(title=f"K = {horizon}", xlabel="Radius ε", xscale="log", yscale="log")
    row[0].set_ylabel("Risk of the training loss")
    style.legend(figure, width=2.0)
    return figure


def _path(axes: Axes, rows: pd.DataFrame, measure: str) -> None:
    mean = style.over_seeds(rows, "epsilon", ["test", measure])
    top = style.log_limits(axes, mean[measure], mean[measure].iloc[-1:], headroom=1e20)
    axes.plot(mean["test"], np.minimum(mean[measure], top), color="0.7", linewidth=0.8)
    for method, part in rows.groupby("method", sort=False):
        points = mean.loc[part["epsilon"].unique()]
        style.line(axes, points["test"], points[measure], top, linestyle="", **style.look(method))
    robust = rows[rows["method"] == "dr-l2o"]
    # One label above and one below, since the ends of the path can coincide.
    ends = {robust["epsilon"].min(): (-22, -14), robust["epsilon"].max(): (5, 6)}
    for epsilon, offset in ends.items():
        x, y = mean.loc[epsilon]
        text = f"ε = {epsilon:g}"
        axes.annotate(text, (x, min(y, top)), offset, textcoords="offset points", fontsize=6)
    chosen = mean.loc[robust.loc[robust["selected"], "epsilon"].unique()]
    height = np.minimum(chosen[measure], top)
    axes.plot(chosen["test"], height, "ko", markersize=10, fillstyle="none", label="selected ε")
    axes.margins(x=0.2)
