"""Tidy tables: gathering them from the jobs' files, summarising them, and writing them as text."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from drl2o.files import write_text
from drl2o.pipeline import storage

SCHEDULE_KEYS = ["seed", "horizon", "method", "epsilon", "selected"]
IMAGE_MEASURES = ["psnr", "violation", "residual"]

OVERVIEW = {
    "mean": "Mean final loss",
    "trained_mean": "Mean final loss in the metric of training",
    "psnr": "Mean PSNR in dB",
}


class Learned(NamedTuple):
    """A method's best schedule at one ε, which is 0 for L2O and infinite for OPT-PEP."""

    method: str
    epsilon: float
    selected: bool
    schedule: np.ndarray

    @property
    def horizon(self) -> int:
        return len(self.schedule)

    def keys(self) -> dict[str, object]:
        return {"method": self.method, "epsilon": self.epsilon, "selected": self.selected}


def schedule_rows(learned: Learned, columns: Sequence[str]) -> pd.DataFrame:
    steps, which = np.indices(learned.schedule.shape).reshape(2, -1)
    entries = {"k": steps + 1, "parameter": np.array(columns)[which]}
    return pd.DataFrame(learned.keys() | entries | {"value": learned.schedule.ravel()})


def schedules_in(rows: pd.DataFrame) -> Iterator[Learned]:
    """The inverse of `schedule_rows`, for the rows of one seed and horizon."""
    for (method, epsilon), part in rows.groupby(["method", "epsilon"], sort=False):
        schedule = part["value"].to_numpy().reshape(part["k"].max(), -1)
        yield Learned(method, epsilon, bool(part["selected"].all()), schedule)


def read(path: str | Path, name: str) -> pd.DataFrame:
    return pd.DataFrame(storage.read(path, name))


def gather(paths: Iterable[str], name: str) -> pd.DataFrame:
    """The table `name` of each file, stacked, after the seed and horizon of that file."""
    parts = []
    for path in paths:
        settings = storage.settings(path)
        cell = {"seed": settings["seed"], "horizon": settings["horizon"]}
        parts.append(pd.DataFrame(cell | storage.read(path, name)))
    return pd.concat(parts, ignore_index=True)


def summarise(instances: pd.DataFrame, tolerances: Sequence[float]) -> pd.DataFrame:
    """A row for each schedule and set. A diverged run is unsolved, and stays in the mean."""
    rows = []
    keys = [*SCHEDULE_KEYS, "set"]
    for values, part in instances.groupby(keys, sort=False, dropna=False):
        trained = _statistics(part["trained"]) if "trained" in part else {}
        rows.append(
            dict(zip(keys, values, strict=True))
            | {"instances": len(part), "inside": part["inside"].mean()}
            | _statistics(part["loss"])
            | {f"solved_{eta:g}": solved(part, eta).mean() for eta in tolerances}
            | {name: part[name].to_numpy().mean() for name in IMAGE_MEASURES if name in part}
            | {f"trained_{name}": value for name, value in trained.items()}
        )
    return pd.DataFrame(rows)


def _statistics(losses: pd.Series) -> dict[str, float]:
    # Interpolating between infinite losses would give NaN.
    low, median, high = np.quantile(losses, [0.1, 0.5, 0.9], method="inverted_cdf")
    return {"mean": losses.to_numpy().mean(), "q10": low, "median": median, "q90": high}


def solved(instances: pd.DataFrame, tolerance: float) -> pd.Series:
    return instances["loss"] <= tolerance * (1 + instances["f_star"].abs())


def overview(losses: pd.DataFrame) -> str:
    """Markdown: the mean loss, and the PSNR of images, of each selected schedule over the seeds."""
    shown = losses[losses["selected"] & ~losses["set"].str.contains("=")]
    sections = []
    for column, title in OVERVIEW.items():
        if column in shown:
            wide = shown.pivot_table(column, ["set", "horizon"], "method", sort=False)
            wide = wide.reset_index().rename(columns={"horizon": "K"}).sort_values(["set", "K"])
            sections.append(f"## {title}\n\n{markdown(wide)}")
    return "\n".join(sections)


def markdown(table: pd.DataFrame) -> str:
    escaped = table.map(lambda cell: cell.replace("|", r"\|") if isinstance(cell, str) else cell)
    blanked = escaped.astype(object).where(table.notna(), "")
    return blanked.to_markdown(index=False, floatfmt=".3g") + "\n"


def write_csv(path: str | Path, table: pd.DataFrame, exact: bool = False) -> None:
    """Seven significant digits, or all of them if `exact`."""
    write_text(path, table.to_csv(index=False, float_format=None if exact else "%.7g"))


def read_csv(path: str | Path) -> pd.DataFrame:
    return pd.read_csv(path)
