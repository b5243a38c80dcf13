"""Which figures and tables there are, and what each shows."""

from typing import NamedTuple

from drl2o.errors import InputError

CAPTIONS = {
    "headline": "Mean final loss, with the 10th to 90th quantiles, in and out of distribution.",
    "losses": "Mean final loss, with the 10th to 90th quantiles, beside the baselines.",
    "solved": "The fraction of instances whose final loss is at most η(1 + abs(f*)).",
    "reconstructions": "A face and a colour image restored at the largest horizon.",
    "gallery": "More colour images restored at the largest horizon.",
    "frontier": "Test loss against shifted loss and against the worst case, as ε grows.",
    "shift": "Mean final loss against the strength of each shift, with its range over the seeds.",
    "schedules": "The selected schedules.",
    "risk": "The robust risk of the schedule trained at each ε, between its two limits.",
}
SPREADS = {
    "headline": "Means over {} seeds, a hairline for each, and bands of 80% of the instances.",
    "solved": "Means over {} seeds, and a hairline for each.",
    "shift": "Means over {} seeds, and their range.",
    "frontier": "Means over {} seeds, and a dot for each.",
    "schedules": "The first of {} seeds, and dots for the others.",
}
SPREADS |= {"losses": SPREADS["headline"], "risk": SPREADS["frontier"]}


class Figure(NamedTuple):
    experiment: str
    kind: str

    @property
    def caption(self) -> str:
        return f"Experiment: {self.experiment}. {CAPTIONS[self.kind]}"

    @property
    def shows_images(self) -> bool:
        return self.kind in ("reconstructions", "gallery")

    @property
    def reads(self) -> list[str]:
        """The summary tables that it is drawn from."""
        others = {"frontier": ["losses", "radii"], "schedules": ["schedules"], "risk": ["radii"]}
        return others.get(self.kind, ["losses"])


FIGURES = {
    "figure1": Figure("lasso", "headline"),
    "figure3": Figure("quadratic", "solved"),
    "figure4": Figure("lasso", "solved"),
    "figure5": Figure("inpainting", "reconstructions"),
    "figure7": Figure("quadratic", "losses"),
    "figure8": Figure("lasso", "losses"),
    "figure9": Figure("inpainting", "losses"),
    "figure10": Figure("inpainting", "solved"),
    "figure11": Figure("inpainting", "gallery"),
}
TABLES = {"table1": "quadratic", "table2": "lasso", "table3": "inpainting"}


def figure_named(name: str) -> Figure:
    """One of the paper's figures, or `<experiment>-<kind>`."""
    experiment, _, kind = name.partition("-")
    if name not in FIGURES and kind not in CAPTIONS:
        raise InputError(f"there is no figure called '{name}'")
    return FIGURES.get(name, Figure(experiment, kind))


def figures_of(experiment: str, has_sweep: bool, robust: bool) -> list[str]:
    """The names of an experiment's figures. `robust` says whether it trains DR-L2O."""
    numbered = [name for name, figure in FIGURES.items() if figure.experiment == experiment]
    kinds = ["losses", "solved", "schedules"]
    kinds += ["shift"] * has_sweep + ["frontier", "risk"] * robust
    further = [kind for kind in kinds if Figure(experiment, kind) not in FIGURES.values()]
    return numbered + [f"{experiment}-{kind}" for kind in further]
