"""Loss and fraction solved against the horizon, and loss against the strength of a shift."""

import itertools
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drl2o.plots import style
from drl2o.plots.style import Titles

HELD_OUT = "held out of tuning"
IMAGE_ROWS = {"psnr": "PSNR against the optimum (dB)", "violation": "Constraint violation"}


def headline(titles: Titles, table: pd.DataFrame) -> Figure:
    """The three methods of the paper, in distribution and under its shift."""
    rows = table[table["method"].isin(style.LEARNED) & (table["set"] != "second_shift")]
    return losses(titles, rows)


def losses(titles: Titles, table: pd.DataFrame) -> Figure:
    """For images also PSNR and constraint violation, since the duality gap alone can mislead."""
    (table, loss), sets = style.as_trained(table[table["selected"]]), _sets(table)
    measures = {"mean": f"Mean {loss}"} | {
        name: text for name, text in IMAGE_ROWS.items() if name in table
    }
    figure, grid = style.panels(len(measures), len(sets), sharex=True)
    for column, name in zip(grid.T, sets, strict=True):
        rows = table[table["set"] == name]
        for axes, measure in zip(column, measures, strict=True):
            _curves(axes, rows, "horizon", measure, log=measure != "psnr")
        inside = f"{rows['inside'].mean():.0%} inside the training class"
        column[0].set_title(f"{style.set_title(name, titles)}\n{inside}")
        style.whole_numbers(column[-1], "Horizon K")
    for axes, text in zip(grid[:, 0], measures.values(), strict=True):
        axes.set_ylabel(text)
    style.legend(figure)
    return figure


def solved(titles: Titles, table: pd.DataFrame) -> Figure:
    table, sets = table[table["selected"] & table["epsilon"].notna()], _sets(table)
    measures = [name for name in table if name.startswith("solved_")]
    figure, grid = style.panels(len(sets), len(measures), sharex=True, sharey=True)
    for row, name in zip(grid, sets, strict=True):
        for axes, measure in zip(row, measures, strict=True):
            _curves(axes, table[table["set"] == name], "horizon", measure, log=False)
        row[0].set(ylabel=f"{style.set_title(name, titles)}\nFraction solved", ylim=(-0.04, 1.04))
    for column, measure in zip(grid.T, measures, strict=True):
        column[0].set_title(f"η = {measure.removeprefix('solved_')}")
        style.whole_numbers(column[-1], "Horizon K")
    style.legend(figure)
    return figure


def shift(
    titles: Titles, table: pd.DataFrame, trained: Mapping[str, float], held_out: Collection[str]
) -> Figure:
    """A row for each kind of shift. `trained` has the value of its setting in training."""
    table, loss = style.as_trained(table[table["set"].str.contains("=")])
    names = table["set"].str.partition("=")
    table = table.assign(kind=names[0], strength=names[2].astype(float))
    kinds = [kind for kind in trained if kind in set(table["kind"])]
    measures = {"mean": f"Mean {loss}"} | ({"psnr": IMAGE_ROWS["psnr"]} if "psnr" in table else {})
    columns = list(itertools.product(measures, style.shown_horizons(table)))
    abreast = 1 if len(columns) > 1 else 2 + (len(kinds) > 4)  # kinds, where each has one panel
    figure, grid = style.panels(-(-len(kinds) // abreast), abreast * len(columns))
    grid = grid.reshape(-1, len(columns))
    for spare in grid[len(kinds) :].flat:
        spare.remove()
    for row, kind in zip(grid, kinds, strict=False):
        for axes, (measure, horizon) in zip(row, columns, strict=True):
            rows = table[(table["kind"] == kind) & (table["horizon"] == horizon)]
            _curves(axes, rows, "strength", measure, measure != "psnr", quantiles=False)
            _strengths(axes, np.unique(rows["strength"]), trained[kind])
            axes.set(title=f"K = {horizon}", xlabel=style.plain(titles[kind]))
            if horizon == columns[0][1]:
                axes.set_ylabel(measures[measure])
            if kind in held_out:
                axes.set(title=f"K = {horizon}, {HELD_OUT}", facecolor="#fffbea")
    style.legend(figure, width=1.8)
    return figure


def _strengths(axes: Axes, values: np.ndarray, trained: float | None) -> None:
    """The x axis, with a tick at each strength."""
    if 0 < 8 * values[0] <= values[-1]:
        axes.set_xscale("log")
    axes.set_xticks(values, [f"{value:g}" for value in values])
    axes.set_xticks([], minor=True)
    if trained is not None:
        axes.axvline(trained, color="0.85", linewidth=4, zorder=1, label="as in training")


def _sets(table: pd.DataFrame) -> list[str]:
    return [name for name in ("test", "shifted", "second_shift") if name in set(table["set"])]


def _curves(
    axes: Axes, rows: pd.DataFrame, x: str, y: str, log: bool, quantiles: bool = True
) -> None:
    """A line for each method, a hairline for each of several seeds, and the loss's quantiles.

    Without `quantiles`, the band is the range of the seeds, and takes the place of the hairlines.
    """
    band = ["q10", "q90"] if quantiles and y == "mean" else []
    top = np.inf
    if log:
        steady = rows[rows["method"].isin(["opt-pep", "constant", "pdhg"])]
        learned = rows[rows["epsilon"].notna()]
        top = style.log_limits(axes, np.append(rows[y], learned[band]), steady[y])
    for method, part in rows.groupby("method", sort=False):
        baseline = bool(part["epsilon"].isna().all())
        look, mean = style.look(method, baseline), style.over_seeds(part, x, [y, *band])
        style.line(axes, mean.index, mean[y], top, **look)
        if baseline:
            continue
        if band:
            _band(axes, mean[band], top, look["color"])
        if part["seed"].nunique() == 1:
            continue
        if quantiles:
            hairline = {"color": look["color"], "linewidth": 0.4, "marker": ".", "markersize": 2}
            for _, seed in part.sort_values(x).groupby("seed"):
                style.line(axes, seed[x], seed[y], top, **hairline)
        else:
            _band(axes, part.groupby(x)[y].agg(["min", "max"]), top, look["color"])


def _band(axes: Axes, ends: pd.DataFrame, top: float, colour: Any) -> None:
    edge = 8 if len(ends) == 1 else 0  # a band of one point has only its edge
    axes.fill_between(
        ends.index, *np.minimum(ends, top).to_numpy().T, color=colour, alpha=0.15, lw=edge
    )
