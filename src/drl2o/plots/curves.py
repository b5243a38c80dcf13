"""Loss and fraction solved against the horizon, and loss against the size of the shift."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drl2o.plots import style
from drl2o.plots.style import Titles

LOSS = "Mean final loss"
IMAGE_ROWS = {"psnr": "PSNR against the optimum (dB)", "violation": "Constraint violation"}


def headline(titles: Titles, table: pd.DataFrame) -> Figure:
    """The three methods of the paper, in distribution and under its shift."""
    rows = table[table["method"].isin(style.LEARNED) & (table["set"] != "second_shift")]
    return losses(titles, rows)


def losses(titles: Titles, table: pd.DataFrame) -> Figure:
    """For images also PSNR and constraint violation, since the duality gap alone can mislead."""
    table, sets = table[table["selected"]], _sets(table)
    measures = {"mean": LOSS} | {name: text for name, text in IMAGE_ROWS.items() if name in table}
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


def shift(titles: Titles, table: pd.DataFrame) -> Figure:
    table = table[table["set"].str.startswith("sweep=")]
    table = table.assign(size=table["set"].str.removeprefix("sweep=").astype(float))
    horizons = style.shown_horizons(table)
    measures = {"mean": LOSS} | ({"psnr": IMAGE_ROWS["psnr"]} if "psnr" in table else {})
    figure, grid = style.panels(len(measures), len(horizons), sharex=True)
    for column, horizon in zip(grid.T, horizons, strict=True):
        for axes, measure in zip(column, measures, strict=True):
            _curves(axes, table[table["horizon"] == horizon], "size", measure, measure != "psnr")
        column[0].set_title(f"K = {horizon}")
        column[-1].set_xlabel(style.plain(titles["sweep"]))
    for axes, text in zip(grid[:, 0], measures.values(), strict=True):
        axes.set_ylabel(text)
    style.legend(figure)
    return figure


def _sets(table: pd.DataFrame) -> list[str]:
    return [name for name in ("test", "shifted", "second_shift") if name in set(table["set"])]


def _curves(axes: Axes, rows: pd.DataFrame, x: str, y: str, log: bool) -> None:
    """A line for each method, a hairline for each of several seeds, and the loss's quantiles."""
    band = ["q10", "q90"] if y == "mean" else []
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
            low, high = (np.minimum(mean[name], top) for name in band)
            edge = 8 if len(mean) == 1 else 0  # a band of one point has only its edge
            axes.fill_between(mean.index, low, high, color=look["color"], alpha=0.15, lw=edge)
        for _, seed in part.sort_values(x).groupby("seed") if part["seed"].nunique() > 1 else ():
            hairline = {"color": look["color"], "linewidth": 0.4, "marker": ".", "markersize": 2}
            style.line(axes, seed[x], seed[y], top, **hairline)
