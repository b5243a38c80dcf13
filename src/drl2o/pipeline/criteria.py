"""Criteria that turn an experiment's results into a figure, an interval and a verdict.

One holds if its 95% bootstrap interval lies in the wanted range, fails if the interval lies outside
it, and is undecided otherwise. Methods are compared on the same resampled seeds and instances.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from drl2o.experiments.base import generator
from drl2o.pipeline import tables
from drl2o.plots.labels import label

RESAMPLES = 2000
SLACK = 0.01  # allowed between risks, since training stops short of the infimum
TINY, HUGE = 1e-150, 1e150  # stand in for a zero and a diverged loss, so that ratios exist

Range = tuple[float, float]
BELOW_ONE, ABOVE_ONE, POSITIVE = (-np.inf, 1.0), (1.0, np.inf), (0.0, np.inf)


class Evidence(NamedTuple):
    """One recipe's results on one experiment."""

    instances: pd.DataFrame
    certificates: pd.DataFrame
    radii: pd.DataFrame
    test: pd.DataFrame  # the training loss on the test set
    tolerances: Sequence[float]
    quadratics: pd.DataFrame | None = None  # the `instances` of that experiment, to compare with


class Finding(NamedTuple):
    value: float
    low: float
    high: float
    verdict: str
    met: int = 0  # horizons whose own value is in the range
    horizons: int = 0


UNCHECKED = Finding(np.nan, np.nan, np.nan, "not checked")


class Criterion(NamedTuple):
    text: str
    check: Callable[[Evidence], Finding]


def _mean_ratio(a: np.ndarray, b: np.ndarray) -> float:
    return np.median(a.mean(axis=1) / b.mean(axis=1)).item()


def _low_ratio(a: np.ndarray, b: np.ndarray) -> float:
    return np.median(np.quantile(a, 0.1, axis=1) / np.quantile(b, 0.1, axis=1)).item()


def _difference(a: np.ndarray, b: np.ndarray) -> float:
    return np.mean(a - b).item()


# By name: the words, the column, and the statistic of two arrays [horizons, instances].
MEASURES = {
    "loss": ("mean loss, {} / {}", "loss", _mean_ratio),
    "q10": ("10th quantile, {} / {}", "loss", _low_ratio),
    "solved": ("fraction solved, {} − {}", "solved", _difference),
    "psnr": ("PSNR in dB, {} − {}", "psnr", _difference),
}
SCOPES: dict[str, Callable[[list[int]], list[int]]] = {
    "all K": lambda horizons: horizons,
    "higher K": lambda horizons: horizons[2 * len(horizons) // 3 :],
    "largest K": lambda horizons: horizons[-1:],
}
EVERY, HIGHER, LARGEST = SCOPES


def compare(
    measure: str, first: str, second: str, name: str, scope: str, wanted: Range
) -> Criterion:
    """Two methods on the set `name`. A ratio is the median over K, which no one K can decide."""
    words, column, statistic = MEASURES[measure]

    def check(evidence: Evidence) -> Finding:
        horizons = SCOPES[scope](_horizons(evidence.instances))
        parts = [_part(evidence.instances, method, name, horizons) for method in (first, second)]
        if column == "solved":
            parts = [_with_solved(part, evidence.tolerances) for part in parts]
        return _bootstrap(statistic, parts, column, wanted)

    text = words.format(label(first), label(second))
    return Criterion(f"{name.capitalize()}, {scope}: {text} {_range(wanted)}", check)


def trend(method: str, wanted: Range) -> Criterion:
    """A method's shifted mean loss at the largest horizon, over that at the middle one."""

    def check(evidence: Evidence) -> Finding:
        horizons = _horizons(evidence.instances)
        if len(horizons) < 2:
            return UNCHECKED
        ends = horizons[-1], horizons[(len(horizons) - 1) // 2]
        parts = [_part(evidence.instances, method, "shifted", [k]) for k in ends]
        return _bootstrap(_mean_ratio, parts, "loss", wanted)

    text = f"Shifted: {label(method)}'s mean loss, largest K / middle K {_range(wanted)}"
    return Criterion(text, check)


def degrades_more_than_on_quadratics(method: str) -> Criterion:
    """The factor by which the shift raises the mean loss, at the horizons that both have."""

    def check(evidence: Evidence) -> Finding:
        if evidence.quadratics is None:
            return UNCHECKED
        both = evidence.instances, evidence.quadratics
        horizons = SCOPES[HIGHER](sorted({*_horizons(both[0])} & {*_horizons(both[1])}))
        parts = [
            _part(rows, method, name, horizons).assign(set=f"{name} {i}")
            for i, rows in enumerate(both)
            for name in ("shifted", "test")
        ]
        return _bootstrap(
            lambda a, b, c, d: _mean_ratio(a, b) / _mean_ratio(c, d), parts, "loss", ABOVE_ONE
        )

    text = f"Higher K: {label(method)}'s shifted over test mean loss, here / on quadratics > 1"
    return Criterion(text, check)


def under_bound(method: str, bound: str, words: str) -> Criterion:
    """DR-L2O's mean training loss on the test set, over `bound` in `method`'s certificate."""

    def check(evidence: Evidence) -> Finding:
        certified = evidence.certificates[evidence.certificates["method"] == method]
        bounds = certified[["seed", "horizon"]].assign(bound=certified.eval(bound))
        rows = evidence.test.query("method == 'dr-l2o'").merge(bounds).assign(set="test")
        if not np.isfinite(rows["bound"]).all():
            return UNCHECKED
        rows["loss"] /= rows["bound"]
        return _bootstrap(lambda share: share.mean(axis=1).max(), [rows], "loss", BELOW_ONE)

    return Criterion(f"Test, worst K: DR-L2O's mean training loss / {words} < 1", check)


def rising(words: str, risks: Callable[[pd.DataFrame], list[float]]) -> Criterion:
    """At every seed and horizon, the `risks` read from its radii never fall. Nothing is sampled."""

    def check(evidence: Evidence) -> Finding:
        cells = evidence.radii.sort_values("epsilon").groupby(["seed", "horizon"])
        chains = [np.array(risks(cell)) for _, cell in cells]
        known = [chain for chain in chains if len(chain) > 1 and np.isfinite(chain).all()]
        if not known:
            return UNCHECKED
        falls = [np.max(1 - chain[1:] / chain[:-1], initial=0.0) for chain in known]
        met = sum(bool(fall < SLACK) for fall in falls)
        verdict = "fails" if met < len(known) else "holds" if met == len(chains) else "undecided"
        return Finding(float(max(falls)), np.nan, np.nan, verdict, met, len(chains))

    return Criterion(f"Worst K: the largest relative fall {words} < {SLACK:g}", check)


def _bootstrap(
    statistic: Callable, parts: list[pd.DataFrame], column: str, wanted: Range
) -> Finding:
    """`statistic` of each part's `column`, as an array [horizons, instances]."""
    if any(part.empty or column not in part for part in parts):
        return UNCHECKED
    floor = -HUGE
    if column == "loss":  # in the metric of training
        floor, parts = TINY, [part.assign(loss=part.get("trained", part["loss"])) for part in parts]
    arrays = [
        np.clip([cell[column] for _, cell in part.groupby("horizon")], floor, HUGE)
        for part in parts
    ]
    samples = [
        statistic(*(array[:, index] for array, index in zip(arrays, indices, strict=True)))
        for indices in zip(*map(_resamples, parts), strict=True)
    ]
    low, high = np.quantile(samples, [0.025, 0.975])
    holds, fails = wanted[0] < low and high < wanted[1], high <= wanted[0] or low >= wanted[1]
    verdict = "holds" if holds else "fails" if fails else "undecided"
    each = [statistic(*(array[[k]] for array in arrays)) for k in range(len(arrays[0]))]
    met = sum(wanted[0] < value < wanted[1] for value in each)
    return Finding(float(statistic(*arrays)), low, high, verdict, int(met), len(each))


def _resamples(part: pd.DataFrame) -> list[np.ndarray]:
    """Positions of whole groups in whole seeds, each drawn with replacement.

    The faces of one person are dependent, and so are all losses of one seed's schedule.
    """
    first = part[part["horizon"] == part["horizon"].iloc[0]]
    counts = np.ones((RESAMPLES, len(first)), int)
    for column, stream in (("group", part["set"].iloc[0]), ("seed", "seeds")):
        member, labels = pd.factorize(first[column], sort=True)
        chances = np.full(len(labels), 1 / len(labels))
        counts *= generator(0, stream).multinomial(len(labels), chances, RESAMPLES)[:, member]
    return [np.repeat(np.arange(len(first)), count) for count in counts]


def _part(rows: pd.DataFrame, method: str, name: str, horizons: Sequence[int]) -> pd.DataFrame:
    wanted = (rows["method"] == method) & (rows["set"] == name) & rows["horizon"].isin(horizons)
    return rows[wanted & rows["selected"]]


def _with_solved(rows: pd.DataFrame, tolerances: Sequence[float]) -> pd.DataFrame:
    return rows.assign(solved=np.mean([tables.solved(rows, eta) for eta in tolerances], axis=0))


def _horizons(rows: pd.DataFrame) -> list[int]:
    return sorted(rows["horizon"].unique())


def _range(wanted: Range) -> str:
    low, high = wanted
    if np.isfinite(wanted).all():
        return f"between {low:g} and {high:g}"
    return f"> {low:g}" if np.isfinite(low) else f"< {high:g}"
