"""What the figures share: colours, layout, and axes that stay readable when a run diverges."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from PIL import Image

from drl2o.files import replacing
from drl2o.plots.labels import label

Titles = Mapping[str, str]

# Seaborn's palette for colour-blind readers, and a purple.
PALETTE = ["#0173b2", "#de8f05", "#029e73", "#d55e00", "#cc78bc", "#ca9161"]
PALETTE += ["#fbafe4", "#949494", "#ece133", "#56b4e9", "#5e3d99"]
SETTINGS: dict[str, Any] = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.labelsize": 9.6,
    "axes.titlepad": 8,
    "font.family": "DejaVu Sans",
    "font.size": 9.6,
    "grid.color": "0.92",
    "legend.fontsize": 8.8,
    "lines.linewidth": 1.2,
    "lines.markeredgewidth": 1.0,
    "pdf.fonttype": 42,
    "savefig.dpi": 130,
}
LEARNED = {"l2o": (3, "o"), "dr-l2o": (0, "s"), "opt-pep": (2, "D")}  # colour and marker
VARIANTS = {"penalised": (10, "P"), "augmented": (9, "X")}  # of L2O, which the paper lacks
ON_ISTA = {"opt-pep-ista": (8, "d"), "augmented-ista": (6, "x"), "dr-l2o-ista": (1, "^")}
BASELINES = {"constant": ":", "pdhg": ":", "silver": "--", "chebyshev": "-."}
OFF_SCALE = "higher or infinite"


@contextmanager
def applied() -> Iterator[None]:
    """The look of every figure. The caller's own settings come back afterwards."""
    with matplotlib.style.context(["seaborn-v0_8-whitegrid", "seaborn-v0_8-paper", SETTINGS]):
        yield


def look(method: str, baseline: bool = False) -> dict[str, Any]:
    """Methods differ in marker as well as colour. Baselines are thin and grey."""
    if baseline:
        dashes = BASELINES.get(method, "-")
        return {"label": label(method), "color": "0.35", "linestyle": dashes, "linewidth": 0.9}
    colour, marker = (LEARNED | VARIANTS | ON_ISTA).get(method, (4, "v"))
    # DR-L2O is drawn over L2O, and often coincides with it.
    size = 7 if method == "l2o" else 5.5 if method in VARIANTS else 4
    return {"label": label(method), "color": PALETTE[colour], "marker": marker, "markersize": size}


def panels(rows: int, columns: int, **sharing: Any) -> tuple[Figure, np.ndarray]:
    size = (max(3.2 * columns + 0.4, 6.0), 2.4 * rows + 0.9)
    figure = Figure(size, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def plain(text: str) -> str:
    """Text from the configuration, which Matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")


def set_title(name: str, titles: Titles) -> str:
    return "In distribution" if name == "test" else f"Shifted: {plain(titles[name])}"


def whole_numbers(axes: Axes, name: str) -> None:
    axes.set_xlabel(name)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def shown_horizons(table: pd.DataFrame) -> list[int]:
    """Up to three: the largest, and before it the largest multiples of five."""
    horizons = sorted(table["horizon"].unique())
    return [k for k in horizons if k % 5 == 0 or k == horizons[-1]][-3:]


def as_trained(losses: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The table with its losses in the metric of training, and what to call them."""
    if "trained_mean" not in losses:
        return losses, "final loss"
    own = {name: losses[f"trained_{name}"] for name in ("mean", "q10", "q90")}
    return losses.assign(**own), "loss as trained"


def over_seeds(rows: pd.DataFrame, by: str, columns: Iterable[str]) -> pd.DataFrame:
    """Means over the seeds. NumPy's mean keeps an infinite loss infinite."""
    return rows.groupby(by)[list(columns)].agg(lambda values: values.to_numpy().mean())


def log_limits(axes: Axes, values: Any, steady: Any, headroom: float = 1e3) -> float:
    """Show `values` on the y axis, up to `headroom` times the `steady` ones; give its top."""
    values, steady = (np.ravel(np.asarray(v, float)) for v in (values, steady))
    values, steady = (v[np.isfinite(v) & (v > 0)] for v in (values, steady))
    values = values if len(values) else np.ones(1)
    top = 2 * min(values.max(), headroom * (steady if len(steady) else values).max())
    axes.set_yscale("log")
    axes.set_ylim(max(values.min() / 2, 1e-30 * top), top)
    return top


def line(axes: Axes, x: Any, y: Any, top: float = np.inf, **style: Any) -> None:
    """A curve whose points above `top` become arrowheads at the upper edge."""
    x, y = np.asarray(x), np.asarray(y, float)
    over = y > top
    if len(x) == 1:
        style.setdefault("marker", "_")
    axes.plot(x, np.minimum(y, top), markevery=list(~over), **style)
    if over.any() and "label" in style:
        arrows = {"color": style["color"], "clip_on": False, "label": OFF_SCALE, "zorder": 3}
        axes.plot(x[over], np.full(over.sum(), top), "^", markersize=6, **arrows)


def legend(figure: Figure, width: float = 1.25) -> None:
    """One legend above all panels, with at most one column for each `width` inches."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    labels = sorted(entries, key=OFF_SCALE.__eq__)
    handles = [entries[name] for name in labels]
    for columns in range(min(len(labels), int(figure.get_figwidth() / width)), 0, -1):
        box = figure.legend(
            handles, labels, loc="outside upper center", ncols=columns, frameon=False
        )
        if columns == 1 or box.get_window_extent().width <= figure.bbox.width:
            break
        box.remove()


def save(figure: Figure, paths: Iterable[str], note: str = "") -> None:
    """Write each format, without a date, so that equal results give equal files."""
    if note:
        figure.supxlabel(plain(note), fontsize=7, color="0.3", wrap=True)
    for axes in figure.axes:
        _label_short_log_axes(axes)
    logarithmic = (axes for axes in figure.axes if axes.get_xscale() == "log")
    if even := [a for a in logarithmic if isinstance(a.xaxis.get_major_locator(), MaxNLocator)]:
        figure.draw_without_rendering()
        for axes in even:
            _thin_crowded_labels(axes)
    for path in sorted(paths, key=lambda path: not path.lower().endswith("png")):
        suffix = Path(path).suffix[1:].lower()
        with replacing(path) as scratch:
            undated = {"CreationDate": None} if suffix == "pdf" else {}
            figure.savefig(scratch, format=suffix, metadata=undated)
            figure.set_layout_engine(None)  # the other formats keep the PNG's layout
            if suffix == "png" and not figure.axes[0].images:
                # A palette makes a chart a third of the size, and published charts are in git.
                chart = Image.open(scratch).convert("RGB")
                chart.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=20).save(scratch, "png")


def _label_short_log_axes(axes: Axes) -> None:
    """Matplotlib's own labels collide on an axis that spans few powers of ten."""
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        is_automatic = isinstance(axis.get_major_locator(), LogLocator)
        if is_automatic and high < 100 * low:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 6 * low else MaxNLocator(4))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(NullFormatter())


def _thin_crowded_labels(axes: Axes) -> None:
    """Evenly spaced values crowd towards the right of a logarithmic axis."""
    (low, high), kept, edge = axes.get_xlim(), [], -np.inf
    for tick, text in zip(axes.get_xticks(), axes.get_xticklabels(), strict=False):
        if low <= tick <= high and (box := text.get_window_extent().padded(2)).x0 > edge:
            kept.append(tick)
            edge = box.x1
    if kept:  # a panel that shares its axis shows no labels
        axes.set_xticks(kept)
