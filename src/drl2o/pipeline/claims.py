"""The paper's claims, each with the criteria that are our reading of its words."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from drl2o.files import write_text
from drl2o.pipeline import criteria, tables, timing
from drl2o.pipeline.criteria import (
    ABOVE_ONE,
    BELOW_ONE,
    EVERY,
    HIGHER,
    LARGEST,
    POSITIVE,
    Criterion,
    Evidence,
    compare,
)

Claims = dict[tuple[str, str], list[Criterion]]  # by where the paper says it, and what it says
L2O, DR, PEP = "l2o", "dr-l2o", "opt-pep"


def _lower_when_shifted(first: str, second: str) -> Criterion:
    return compare("loss", first, second, "shifted", HIGHER, BELOW_ONE)


def _solved(source: str) -> Claims:
    return {
        (source, "In distribution, L2O solves the most"): [
            compare("solved", L2O, other, "test", EVERY, POSITIVE) for other in (DR, PEP)
        ],
        (source, "Shifted, DR-L2O solves the most at larger K"): [
            compare("solved", DR, other, "shifted", HIGHER, POSITIVE) for other in (L2O, PEP)
        ],
    }


def _robust_risks(radii: pd.DataFrame) -> list[float]:
    return radii.query("method == 'dr-l2o'")["robust"].tolist()


def _between_limits(radii: pd.DataFrame) -> list[float]:
    lower, upper = radii.query("method == 'l2o'"), radii.query("method == 'opt-pep'")
    robust = _robust_risks(radii)
    if lower.empty or upper.empty or not robust:
        return []
    return [*lower["empirical"], np.min(robust), np.max(robust), *upper["worst_case"]]


OF_EXPERIMENT: dict[str, Claims] = {
    "quadratic": {
        **_solved("Section 6.1"),
        ("Section 6.1", "Shifted, L2O does well on many instances, but its mean grows with K"): [
            compare("q10", L2O, PEP, "shifted", HIGHER, BELOW_ONE),
            criteria.trend(L2O, ABOVE_ONE),
        ],
        ("Section 6.1", "OPT-PEP and DR-L2O are robust to the shift"): [
            _lower_when_shifted(PEP, L2O),
            _lower_when_shifted(DR, L2O),
        ],
        ("Section 6.1", "DR-L2O's mean does not degrade"): [criteria.trend(DR, BELOW_ONE)],
    },
    "lasso": {
        ("Figure 1", "In distribution, DR-L2O lies between L2O and OPT-PEP for most K"): [
            compare("loss", DR, L2O, "test", EVERY, ABOVE_ONE),
            compare("loss", DR, PEP, "test", EVERY, BELOW_ONE),
        ],
        ("Figure 1", "Shifted, L2O degrades and OPT-PEP stays robust"): [
            _lower_when_shifted(PEP, L2O)
        ],
        ("Figure 1", "Shifted, DR-L2O beats both at higher K"): [
            _lower_when_shifted(DR, L2O),
            _lower_when_shifted(DR, PEP),
        ],
        **_solved("Section 6.2"),
        ("Section 6.2", "L2O degrades more than on the quadratics"): [
            criteria.degrades_more_than_on_quadratics(L2O)
        ],
        ("Section 6.2", "Shifted, L2O does well on many instances and diverges on a few"): [
            compare("q10", L2O, PEP, "shifted", HIGHER, BELOW_ONE),
            compare("loss", L2O, PEP, "shifted", HIGHER, ABOVE_ONE),
        ],
    },
    "inpainting": {
        ("Section 6.3", "L2O and DR-L2O restore faces alike"): [
            compare("psnr", DR, L2O, "test", LARGEST, (-1.0, 1.0))
        ],
        ("Section 6.3", "Colour images get better from OPT-PEP to L2O to DR-L2O"): [
            compare("psnr", L2O, PEP, "shifted", LARGEST, POSITIVE),
            compare("psnr", DR, L2O, "shifted", LARGEST, POSITIVE),
        ],
    },
}
GENERAL: Claims = {
    ("Proposition 2", "The trained robust risk rises with ε, from L2O's risk to OPT-PEP's"): [
        criteria.rising("from one ε to the next", _robust_risks),
        criteria.rising("from L2O to any ε, or from any ε to OPT-PEP", _between_limits),
    ],
    ("Theorem 2", "The true risk is within ε·Lip of L2O's empirical risk"): [
        criteria.under_bound(L2O, "empirical + radius * lipschitz", "(that risk + ε·Lip)")
    ],
    ("Theorem 2", "The true risk is at most OPT-PEP's worst case"): [
        criteria.under_bound(PEP, "worst_case", "that worst case")
    ],
    ("After Theorem 2", "In practice DR-L2O's true risk is lower than both"): [
        compare("loss", DR, other, "test", EVERY, BELOW_ONE) for other in (L2O, PEP)
    ],
}


def check(experiment: str, evidence: Mapping[str, Evidence]) -> pd.DataFrame:
    """A row for each criterion of a claim about `experiment` and each recipe."""
    rows = [
        {"source": source, "claim": claim, "criterion": criterion.text, "recipe": recipe}
        | criterion.check(results)._asdict()
        for (source, claim), checks in (OF_EXPERIMENT.get(experiment, {}) | GENERAL).items()
        for criterion in checks
        for recipe, results in evidence.items()
    ]
    return pd.DataFrame(rows)


def write(
    folder: Path, table: pd.DataFrame, times: Mapping[str, pd.DataFrame], caveat: str
) -> None:
    """claims.csv, claims.md and step_times.md, into the experiment's own folder."""
    heading = f"## {folder.name}\n\n" + (f"{caveat}\n\n" if caveat else "")
    tables.write_csv(folder / "claims.csv", table)
    write_text(folder / "claims.md", heading + tables.markdown(as_printed(table)))
    beside = timing.beside_paper(folder.name, times)
    write_text(folder / "step_times.md", heading + tables.markdown(beside))


def as_printed(table: pd.DataFrame) -> pd.DataFrame:
    """`check` with a column for each recipe. A claim stands in its first row only."""
    printed: dict[tuple[str, ...], dict[str, str]] = {}
    for row in table.itertuples():
        text = row.verdict if np.isnan(row.value) else f"**{row.verdict}**: {_figure(row.value)}"
        interval = "" if np.isnan(row.low) else f" ({_figure(row.low)} to {_figure(row.high)})"
        count = f"; {row.met} of {row.horizons} K" if row.horizons > 1 else ""
        cells = {"Source": row.source, "Claim": row.claim, "Criterion": row.criterion}
        printed.setdefault(tuple(cells.values()), cells)[row.recipe] = text + interval + count
    wide = pd.DataFrame(printed.values())
    wide.loc[wide.duplicated(["Source", "Claim"]), ["Source", "Claim"]] = ""
    return wide


def _figure(value: float) -> str:
    """Near 1, three digits would hide on which side a ratio lies."""
    return f"{value:.4f}" if abs(value - 1) < 0.005 else f"{value:.3g}"
