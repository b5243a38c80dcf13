"""The paper's claims, each as a criterion that is computed from the results.

A claim holds if its 95% bootstrap interval lies in the stated range, fails if the interval lies
outside it, and is undecided otherwise. Methods are compared on the same resampled instances.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from drl2o.pipeline import tables
from drl2o.plots.labels import label

RESAMPLES = 2000
SLACK = 0.01  # allowed between risks, since training stops short of the infimum
TINY, HUGE = 1e-150, 1e150  # stand in for a zero and a diverged loss, so that ratios exist


class Evidence(NamedTuple):
    """One recipe's results on one experiment."""

    instances: pd.DataFrame
    certificates: pd.DataFrame
    radii: pd.DataFrame
    test: pd.DataFrame  # the training loss on the test set
    tolerances: Sequence[float]


class Finding(NamedTuple):
    value: float
    low: float
    high: float
    verdict: str


UNCHECKED = Finding(np.nan, np.nan, np.nan, "not checked")


class Criterion(NamedTuple):
    text: str
    check: Callable[[Evidence], Finding]


def _log_ratio(summary: Callable[[np.ndarray], np.ndarray]) -> Callable:
    return lambda a, b: np.exp(np.mean(np.log(summary(a)) - np.log(summary(b))))


def _difference(a: np.ndarray, b: np.ndarray) -> float:
    return np.mean(a - b).item()


_mean_ratio = _log_ratio(lambda values: values.mean(axis=1))
_low_ratio = _log_ratio(lambda values: np.quantile(values, 0.1, axis=1))

# By name: the words, the column, and the statistic of two arrays [horizons, instances].
MEASURES = {
    "loss": ("mean loss of {} over that of {}", "loss", _mean_ratio),
    "q10": ("10th quantile of {}'s loss over that of {}", "loss", _low_ratio),
    "solved": ("fraction solved by {} minus that by {}", "solved", _difference),
    "psnr": ("PSNR of {} minus that of {} in dB", "psnr", _difference),
}
SCOPES: dict[str, Callable[[list[int]], list[int]]] = {
    "all K": lambda horizons: horizons,
    "the top third of K": lambda horizons: horizons[2 * len(horizons) // 3 :],
    "the largest K": lambda horizons: horizons[-1:],
}
BELOW_ONE, ABOVE_ONE, POSITIVE = (-np.inf, 1.0), (1.0, np.inf), (0.0, np.inf)
EVERY, HIGHER, LARGEST = SCOPES


def _range(wanted: tuple[float, float]) -> str:
    low, high = wanted
    if np.isfinite(wanted).all():
        return f"is between {low:g} and {high:g}"
    return f"is above {low:g}" if np.isfinite(low) else f"is below {high:g}"


def compare(
    measure: str, first: str, second: str, name: str, scope: str, wanted: tuple[float, float]
) -> Criterion:
    """Two methods on the set `name`. Ratios are geometric means over K, and over η if need be."""
    words, column, statistic = MEASURES[measure]

    def check(evidence: Evidence) -> Finding:
        rows = _selected(evidence, name)
        rows = rows[rows["horizon"].isin(SCOPES[scope](sorted(rows["horizon"].unique())))]
        parts = [rows[rows["method"] == method] for method in (first, second)]
        return _bootstrap(statistic, parts, column, wanted)

    text = words.format(label(first), label(second))
    return Criterion(f"{name} set, {scope}: {text} {_range(wanted)}", check)


def _no_degradation(evidence: Evidence) -> Finding:
    rows = _selected(evidence, "shifted").query("method == 'dr-l2o'")
    horizons = sorted(rows["horizon"].unique())
    if len(horizons) < 2:
        return UNCHECKED
    parts = [rows[rows["horizon"] == horizons[i]] for i in (-1, (len(horizons) - 1) // 2)]
    return _bootstrap(_mean_ratio, parts, "loss", BELOW_ONE)


def _share(broken: Callable[[pd.DataFrame], bool | None]) -> Callable[[Evidence], Finding]:
    """The share of seeds and horizons at which an inequality between risks is not `broken`."""

    def check(evidence: Evidence) -> Finding:
        cells = evidence.radii.sort_values("epsilon").groupby(["seed", "horizon"])
        outcomes = [broken(cell) for _, cell in cells]
        known = [not outcome for outcome in outcomes if outcome is not None]
        if not known:
            return UNCHECKED
        verdict = "fails" if not all(known) else "undecided" if None in outcomes else "holds"
        return Finding(float(np.mean(known)), np.nan, np.nan, verdict)

    return check


def _falls(risks: Sequence[float]) -> bool | None:
    if len(risks) < 2 or not np.isfinite(risks).all():
        return None
    return bool(np.any(np.array(risks[1:]) * (1 + SLACK) < risks[:-1]))


def _not_monotone(cell: pd.DataFrame) -> bool | None:
    return _falls(cell.query("method == 'dr-l2o'")["robust"].tolist())


def _outside_limits(cell: pd.DataFrame) -> bool | None:
    lower, upper = cell.query("method == 'l2o'"), cell.query("method == 'opt-pep'")
    robust = cell.query("method == 'dr-l2o'")["robust"]
    if lower.empty or upper.empty or robust.empty or robust.isna().any():
        return None
    return _falls([*lower["empirical"], robust.min(), robust.max(), *upper["worst_case"]])


def _under_bound(method: str, bound: str) -> Callable[[Evidence], Finding]:
    """DR-L2O's mean training loss on the test set, over `bound` in `method`'s certificate."""

    def check(evidence: Evidence) -> Finding:
        certified = evidence.certificates[evidence.certificates["method"] == method]
        bounds = certified[["seed", "horizon"]].assign(bound=certified.eval(bound))
        rows = evidence.test.query("method == 'dr-l2o'").merge(bounds)
        if not np.isfinite(rows["bound"]).all():
            return UNCHECKED
        rows["loss"] /= rows["bound"]
        return _bootstrap(lambda share: share.mean(axis=1).max(), [rows], "loss", BELOW_ONE)

    return check


Claim = tuple[str, str, Criterion]  # where the paper makes it, what it says, and the criterion
L2O, DR, PEP = "l2o", "dr-l2o", "opt-pep"


def _solved_claims(source: str) -> list[Claim]:
    inside = "In distribution, L2O solves the most"
    outside = "Shifted, DR-L2O solves the most at larger K"
    return [
        *((source, inside, compare("solved", L2O, m, "test", EVERY, POSITIVE)) for m in (DR, PEP)),
        *(
            (source, outside, compare("solved", DR, m, "shifted", HIGHER, POSITIVE))
            for m in (L2O, PEP)
        ),
    ]


def _shifted_loss(first: str, second: str) -> Criterion:
    return compare("loss", first, second, "shifted", HIGHER, BELOW_ONE)


_BETWEEN = "In distribution, DR-L2O lies between L2O and OPT-PEP"
_DOMINATES = "Shifted, DR-L2O beats both at higher K"
_OUTLIERS = "Shifted, L2O does well on many instances and diverges on a few"
_SHARPER = "Colour images get better from OPT-PEP to L2O to DR-L2O"
_TREND = "shifted set: DR-L2O's mean loss at the largest K over that at the middle K is below 1"
_RISKS = f"share of horizons at which, within {SLACK:.0%}, the trained robust risk"
_BOUND = "test set, worst K: DR-L2O's mean training loss at the selected ε over"

EMPIRICAL: dict[str, list[Claim]] = {
    "quadratic": [
        *_solved_claims("Section 6.1"),
        ("Section 6.1", "OPT-PEP is robust to the shift", _shifted_loss(PEP, L2O)),
        ("Section 6.1", "DR-L2O is robust to the shift", _shifted_loss(DR, L2O)),
        ("Section 6.1", "DR-L2O's mean does not degrade", Criterion(_TREND, _no_degradation)),
    ],
    "lasso": [
        ("Figure 1", _BETWEEN, compare("loss", DR, L2O, "test", EVERY, ABOVE_ONE)),
        ("Figure 1", _BETWEEN, compare("loss", DR, PEP, "test", EVERY, BELOW_ONE)),
        ("Figure 1", "Shifted, L2O degrades and OPT-PEP stays robust", _shifted_loss(PEP, L2O)),
        ("Figure 1", _DOMINATES, _shifted_loss(DR, L2O)),
        ("Figure 1", _DOMINATES, _shifted_loss(DR, PEP)),
        *_solved_claims("Section 6.2"),
        ("Section 6.2", _OUTLIERS, compare("q10", L2O, PEP, "shifted", HIGHER, BELOW_ONE)),
        ("Section 6.2", _OUTLIERS, compare("loss", L2O, PEP, "shifted", HIGHER, ABOVE_ONE)),
    ],
    "inpainting": [
        (
            "Section 6.3",
            "L2O and DR-L2O restore faces alike",
            compare("psnr", DR, L2O, "test", LARGEST, (-1.0, 1.0)),
        ),
        ("Section 6.3", _SHARPER, compare("psnr", L2O, PEP, "shifted", LARGEST, POSITIVE)),
        ("Section 6.3", _SHARPER, compare("psnr", DR, L2O, "shifted", LARGEST, POSITIVE)),
    ],
}
GENERAL: list[Claim] = [
    (
        "Proposition 2",
        "The trained robust risk does not fall as ε grows",
        Criterion(f"{_RISKS} never falls is 1", _share(_not_monotone)),
    ),
    (
        "Proposition 2",
        "It runs from L2O's empirical risk to OPT-PEP's worst case",
        Criterion(f"{_RISKS} stays between the two is 1", _share(_outside_limits)),
    ),
    (
        "Theorem 2",
        "The true risk is within ε·Lip of L2O's empirical risk",
        Criterion(f"{_BOUND} that is below 1", _under_bound(L2O, "empirical + radius * lipschitz")),
    ),
    (
        "Theorem 2",
        "The true risk is at most OPT-PEP's worst case",
        Criterion(f"{_BOUND} that is below 1", _under_bound(PEP, "worst_case")),
    ),
    *(
        (
            "After Theorem 2",
            "In practice DR-L2O's true risk is lower than both",
            compare("loss", DR, method, "test", EVERY, BELOW_ONE),
        )
        for method in (L2O, PEP)
    ),
]


def check(experiment: str, evidence: Mapping[str, Evidence]) -> pd.DataFrame:
    """A row for each claim about `experiment` and each recipe."""
    rows = [
        {"source": source, "claim": claim, "criterion": criterion.text, "recipe": recipe}
        | criterion.check(results)._asdict()
        for source, claim, criterion in EMPIRICAL.get(experiment, []) + GENERAL
        for recipe, results in evidence.items()
    ]
    return pd.DataFrame(rows)


def as_printed(table: pd.DataFrame) -> pd.DataFrame:
    """`check` with a column for each recipe."""
    printed: dict[tuple[str, ...], dict[str, str]] = {}
    for row in table.itertuples():
        text = row.verdict if np.isnan(row.value) else f"**{row.verdict}**: {row.value:.3g}"
        interval = "" if np.isnan(row.low) else f" ({row.low:.3g} to {row.high:.3g})"
        cells = {"Source": row.source, "Claim": row.claim, "Criterion": row.criterion}
        printed.setdefault(tuple(cells.values()), cells)[row.recipe] = text + interval
    return pd.DataFrame(printed.values())


def _selected(evidence: Evidence, name: str) -> pd.DataFrame:
    rows = evidence.instances[evidence.instances["selected"] & (evidence.instances["set"] == name)]
    solved = np.mean([tables.solved(rows, eta) for eta in evidence.tolerances], axis=0)
    return rows.assign(solved=solved)


def _bootstrap(
    statistic: Callable, parts: list[pd.DataFrame], column: str, wanted: tuple[float, float]
) -> Finding:
    """Resample whole groups, since the faces of one person are dependent, in any seed."""
    if any(part.empty or column not in part for part in parts):
        return UNCHECKED
    floor = TINY if column == "loss" else -HUGE
    arrays = [
        np.clip([cell[column] for _, cell in part.groupby("horizon")], floor, HUGE)
        for part in parts
    ]
    first = parts[0][parts[0]["horizon"] == parts[0]["horizon"].iloc[0]]
    members = list(first.groupby("group").indices.values())
    draws = np.random.default_rng(0).integers(len(members), size=(RESAMPLES, len(members)))
    samples = [
        statistic(*(array[:, index] for array in arrays))
        for index in (np.concatenate([members[i] for i in draw]) for draw in draws)
    ]
    low, high = np.quantile(samples, [0.025, 0.975])
    holds, fails = wanted[0] < low and high < wanted[1], high < wanted[0] or low > wanted[1]
    verdict = "holds" if holds else "fails" if fails else "undecided"
    return Finding(float(statistic(*arrays)), low, high, verdict)
