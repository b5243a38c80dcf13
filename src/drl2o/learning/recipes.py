"""How to train, as plain data."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from drl2o.errors import InputError

MAX_BATCH = 2000  # instances in a training batch, and lifts in a conic program

Start = Literal["flat", "long_steps", "chebyshev", "grown"]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(ge=0, lt=1)]


class Recipe(BaseModel):
    """Every setting of training and selection. The defaults are the paper's, for quadratics.

    Training minimises risk(schedule), or its logarithm, by clipped AdamW on mini-batches.

    >>> recipe = recipe_for("tuned", type(small_lasso)).updated(steps=50)
    >>> recipe.steps, recipe.norm
    (50, 'unitless')
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    accelerated: bool = False
    """Whether `learn`'s default algorithm is the problem's one with momentum."""
    loss: Literal["final", "weighted"] = "weighted"
    """The metric at step K, or its mean over the steps k = 1 … K with the weights 0.9^(K−k)."""
    metric: Literal["gap", "distance", "residual", "combined", "auto"] = "auto"
    """What is measured at a step. `auto` is `combined` for an LP, `residual` for a QP, or `gap`."""
    log_objective: bool = False
    """Whether to minimise the risk's logarithm, whose gradient does not shrink with the risk."""
    parameters: Literal["sqrt", "log"] = "sqrt"
    """Whether the optimiser moves the square roots of a schedule's entries, or their logarithms."""
    norm: Literal["unitless", "frobenius"] = "frobenius"
    """The norm of ε: the paper's on (G, F), or the same after dividing by the class's L and R."""
    epsilons: Annotated[tuple[Positive, ...], Field(min_length=1)] = (0.01, 0.1, 1.0, 5.0, 10.0)
    """The radii to train at, of which `selection` picks one."""
    clusters: Count | None = None
    """How many means replace a batch's lifts, for an upper bound. None is the exact robust risk."""
    margin: NonNegative = 0.0
    """The share by which to widen the class constants that the data does not state."""
    batch_size: Annotated[int, Field(ge=1, le=MAX_BATCH)] = 20
    """Instances in a training step, shared equally between the data and each stress's copies."""
    steps: Count = 1000
    """Training steps at each radius."""
    warmup: Share = 0.1
    """The share of the steps over which the learning rate rises. A cosine then takes it to 0."""
    learning_rates: Annotated[tuple[Positive, ...], Field(min_length=1)] = (1e-3,)
    """The peak rates to try, each with each of the `weight_decays`."""
    weight_decays: Annotated[tuple[NonNegative, ...], Field(min_length=1)] = (0.0,)
    """AdamW's decays to try."""
    betas: tuple[Share, Share] = (0.9, 0.999)
    """Adam's rates of forgetting the gradient and its square."""
    clip: Positive = 10.0
    """The largest norm of a gradient."""
    starts: Annotated[tuple[Start, ...], Field(min_length=1)] = ("flat",)
    """The first schedules to try.

    `flat` has equal steps. `long_steps` and `chebyshev` are from the literature, and `flat` stands
    in where the algorithm lacks them. `grown` trains a fifth of the horizon, then two fifths from
    that, and so on.
    """
    jitter: NonNegative = 0.0
    """The deviation of the noise on the logarithms of a `flat` start."""
    opening: NonNegative = 0.0
    """The steps, as a multiple of `steps`, that each start gets before the best goes on alone.

    They are taken at twice the rate, and for DR-L2O on the mean loss. With 0 every start goes on.
    """
    copies: tuple[Positive, ...] = ()
    """The stresses of the harder copies that join training, as `Problem.stressed` takes them."""
    copy_count: Count = 125
    """How many copies there are for each stress."""
    copy_weight: Positive = 0.25
    """The weight of the logarithm of each stress's mean loss in the objective."""
    stretch: Positive = 1.0
    """The factor on the step sizes for the first stress's copies, as if L were that much larger."""
    validate_every: Count = 25
    """Steps between two validations. A run keeps its best validated iterate."""
    selection: Literal["validation", "stress"] = "validation"
    """How ε is picked: by the validation loss, or by the loss on stressed validation instances."""
    stress: Positive = 1.5
    """The stress of those instances, which as many from training join."""
    slack: Annotated[float, Field(ge=1)] = 1.1
    """`stress` picks the largest ε whose loss is at most this multiple of the least."""
    block: Annotated[int, Field(ge=1, le=128)] | None = None
    """Steps between two tests, in learning to a tolerance. None is 5, or 3 for ADMM."""
    together: bool = True
    """Whether blocks that were trained on the mean, one by one, are then trained as one."""

    def updated(self, **changes: Any) -> Recipe:
        """A validated copy with these settings changed."""
        return Recipe(**(self.model_dump() | changes))

    def metric_on(self, problem: Any) -> str:
        """The `metric`, with `auto` replaced by that of this problem or kind of problem."""
        return problem.training_metric if self.metric == "auto" else self.metric


PAPER = Recipe()
_IN_LOGARITHMS = Recipe(
    loss="final",
    log_objective=True,
    parameters="log",
    norm="unitless",
    clusters=1,
    clip=1.0,
    jitter=0.05,
    validate_every=30,
    selection="stress",
)
TUNED = _IN_LOGARITHMS.updated(
    epsilons=(1e-5, 1e-4, 1e-3),
    margin=0.1,
    batch_size=30,
    steps=60,
    learning_rates=[0.08],
    betas=(0.7, 0.9),
    starts=("flat", "long_steps"),
    opening=1.5,
    copies=(1.5, 3.0),
)
BLOCKS = _IN_LOGARITHMS.updated(
    accelerated=True, epsilons=[1e-5], batch_size=40, steps=100, learning_rates=[0.1]
)
RECIPES = {"paper": PAPER, "tuned": TUNED, "blocks": BLOCKS}


def recipe_for(name: str, problem: Any) -> Recipe:
    """A built-in recipe, with the changes that a kind of problem makes to it."""
    if name not in RECIPES:
        raise InputError(f"unknown recipe '{name}': give {' or '.join(RECIPES)}")
    return RECIPES[name].updated(**problem.recipes.get(name, {}))
