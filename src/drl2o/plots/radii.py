"""What changes as ε goes from 0, which is L2O, to infinity, which is OPT-PEP."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from drl2o.plots import style
from drl2o.plots.style import Titles


def frontier(titles: Titles, losses: pd.DataFrame, radii: pd.DataFrame) -> Figure:
    """Test loss against each shifted loss and against the certified worst case."""
    losses, loss = style.as_trained(losses)
    keys = ["seed", "horizon", "method", "epsilon", "selected"]
    table = losses.pivot(index=keys, columns="set", values="mean").reset_index()
    # The two tables round ε differently.
    rounded = radii.assign(epsilon=[float(f"{epsilon:.7g}") for epsilon in radii["epsilon"]])
    table = table.merge(rounded, on=keys)
    shifts = [name for name in ("shifted", "second_shift") if name in table]
    measures = {name: f"Mean loss, {style.plain(titles[name])}" for name in shifts}
    measures["worst_case"] = "Worst case of the training loss"
    horizons = style.shown_horizons(table)
    epsilons = np.unique(table.loc[table["method"] == "dr-l2o", "epsilon"])
    shades = colormaps["YlGnBu"](np.linspace(0, 1, len(epsilons) + 2)[1:-1])
    colours = dict(zip(epsilons, shades, strict=True))
    figure, grid = style.panels(len(horizons), len(measures))
    for row, horizon in zip(grid, horizons, strict=True):
        for axes, (measure, text) in zip(row, measures.items(), strict=True):
            _path(axes, table[table["horizon"] == horizon], measure, colours)
            axes.set(
                title=f"K = {horizon}", xlabel=f"Mean {loss}, test set", ylabel=text, xscale="log"
            )
    style.legend(figure)
    _key(figure, colours)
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


def _path(axes: Axes, rows: pd.DataFrame, measure: str, colours: Mapping[float, Any]) -> None:
    """DR-L2O's radii in order between their two limits, and the other methods as selected."""
    path = style.over_seeds(rows[rows["method"].isin(style.LEARNED)], "epsilon", ["test", measure])
    robust = rows[rows["method"] == "dr-l2o"]
    others = rows[rows["selected"] & (rows["method"] != "dr-l2o")]
    points = style.over_seeds(others, "method", ["test", measure])
    heights = np.concatenate([path[measure], points[measure], robust[measure], others[measure]])
    top = style.log_limits(axes, heights, path[measure].iloc[-1:], headroom=1e20)
    bottom = axes.get_ylim()[0]
    room = (top / bottom) ** 0.05
    axes.set_ylim(bottom / room, top * room)
    axes.plot(path["test"], np.minimum(path[measure], top), color="0.7", linewidth=0.8)
    for method, (x, y) in points.iterrows():
        look = style.look(str(method)) | {"markersize": 7, "linestyle": ""}
        style.line(axes, [x], [y], top, **look)
    for epsilon in np.unique(robust["epsilon"]):
        x, y = path.loc[epsilon]
        look = style.look("dr-l2o") | {"markersize": 5, "linestyle": ""}
        style.line(axes, [x], [y], top, markerfacecolor=colours[epsilon], mew=0.4, mec="k", **look)
    if rows["seed"].nunique() > 1:
        for method, part in rows[rows["method"].isin(style.LEARNED)].groupby("method"):
            dots = {"color": style.look(str(method))["color"], "markersize": 2, "zorder": 1.9}
            axes.plot(part["test"], part[measure], ".", **dots)
    chosen = path.loc[robust.loc[robust["selected"], "epsilon"].unique()]
    height = np.minimum(chosen[measure], top)
    axes.plot(chosen["test"], height, "ko", markersize=11, fillstyle="none", label="selected ε")
    axes.margins(x=0.1)


def _key(figure: Figure, colours: Mapping[float, Any]) -> None:
    """A bar that names every radius, since labels collide where the points crowd."""
    scale = ScalarMappable(Normalize(-0.5, len(colours) - 0.5), ListedColormap([*colours.values()]))
    shrink = min(1.0, 0.4 * (len(colours) + 1) / figure.get_figheight())
    bar = figure.colorbar(scale, ax=figure.axes, shrink=shrink, aspect=3 * len(colours), pad=0.02)
    bar.set_ticks(range(len(colours)), labels=[f"{epsilon:g}" for epsilon in colours])
    bar.set_label("DR-L2O's radius ε")
