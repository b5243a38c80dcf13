"""How to train, as plain data. This module loads without JAX, so a Snakefile can import it."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Method = Literal["l2o", "dr-l2o", "opt-pep"]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]


class Recipe(BaseModel):
    """Every setting of training and selection. The defaults are the paper's, for quadratics."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    loss: Literal["final", "weighted"] = "weighted"
    metric: Literal["gap", "distance", "residual", "auto"] = "gap"  # auto: the problem's own
    log_objective: bool = False
    parameters: Literal["sqrt", "log"] = "sqrt"
    norm: Literal["unitless", "frobenius"] = "frobenius"
    epsilons: Annotated[tuple[Positive, ...], Field(min_length=1)] = (0.01, 0.1, 1.0, 5.0, 10.0)
    clusters: Count | None = None  # None: the exact robust risk
    margin: NonNegative = 0.0  # by which the class constants are widened
    batch_size: Count = 20
    steps: Count = 1000
    warmup: Annotated[float, Field(ge=0, lt=1)] = 0.1
    learning_rates: Annotated[tuple[Positive, ...], Field(min_length=1)] = (1e-3,)
    weight_decays: Annotated[tuple[NonNegative, ...], Field(min_length=1)] = (0.0,)
    clip: Positive = 10.0
    starts: Count = 1
    jitter: NonNegative = 0.0
    validate_every: Count = 25
    selection: Literal["validation", "stress"] = "validation"
    stress: Positive = 1.25  # the factor given to `Problem.stressed`
    slack: Annotated[float, Field(ge=1)] = 2.0

    def updated(self, **changes: Any) -> "Recipe":
        """A validated copy with these settings changed."""
        return Recipe(**(self.model_dump() | changes))


PAPER = Recipe()
TUNED = Recipe(
    loss="final",
    metric="auto",
    log_objective=True,
    parameters="log",
    norm="unitless",
    epsilons=(1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2),
    clusters=1,
    margin=0.1,
    batch_size=40,
    steps=200,
    learning_rates=(0.05,),
    clip=1.0,
    jitter=0.05,
    validate_every=10,
    selection="stress",
)
RECIPES = {"paper": PAPER, "tuned": TUNED}
