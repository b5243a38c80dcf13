"""The workflow's configuration, checked before any job."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    ValidationError,
)

from drl2o.algorithms import get_algorithm
from drl2o.errors import InputError
from drl2o.experiments import Experiment, get_experiment
from drl2o.learning.recipes import RECIPES, Count, Positive, Recipe, recipe_for
from drl2o.pep.contracts import MAX_UNROLLED
from drl2o.pep.risks import get_risk
from drl2o.problems import get_problem

# A set's name seeds its draws, so a sweep with one of these names would repeat that set's.
STREAMS = {"train", "validation", "test", "calibration", "shifted", "second_shift", "sweep"}


def _listed(value: Any) -> Any:
    """On the command line `5` and `5,10` mean lists."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return [] if value is None else [value] if isinstance(value, int | float) else value


def _loadable(load: Callable[[str], Any]) -> AfterValidator:
    return AfterValidator(lambda name: load(name) and name)


def trainees(methods: Iterable[str], algorithm: str) -> dict[str, tuple[str, str]]:
    """The risk and the algorithm of each method, by its name: `l2o-alista` is L2O on ALISTA."""
    found = {}
    for method in methods:
        named = re.fullmatch(r"(l2o|dr-l2o|opt-pep|augmented|penalised)-(\w+)", method)
        found[Path(method).stem] = (named[1], named[2]) if named else (method, algorithm)
    return found


def _load_method(method: str) -> Any:
    ((risk, algorithm),) = trainees([method], "ista").values()
    return get_risk(risk), get_algorithm(algorithm)


type Many[T] = Annotated[
    list[T], BeforeValidator(_listed), AfterValidator(lambda v: [*dict.fromkeys(v)])
]
type Some[T] = Annotated[Many[T], Field(min_length=1)]
Horizon = Annotated[int, Field(ge=1, le=MAX_UNROLLED)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]+$")]
Folder = Annotated[str, Field(pattern=r"^[^{}]+$")]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class RecipeChanges(BaseModel):
    """Its other keys are the fields of `Recipe`."""

    model_config = ConfigDict(extra="allow", frozen=True)

    def apply(self, recipe: Recipe) -> Recipe:
        return recipe.updated(**(self.model_extra or {}))


class NamedRecipe(RecipeChanges):
    base: Literal["paper", "tuned"]


class RecipeUse(RecipeChanges):
    horizons: Many[Horizon] | None = None  # None: the experiment's; empty: the recipe is not run
    problem: Annotated[str, _loadable(get_problem)] | None = None  # another class for the same data


class Sizes(Strict):
    train: Count
    validation: Count
    test: Count
    calibration: Count
    reference: NonNegativeInt = 0


class Shift(Strict):
    title: str
    size: Count
    data: dict[str, Any]


class Sweep(Strict):
    """One kind of shift, at several strengths."""

    title: str
    size: Count
    setting: str
    values: Some[float]
    held_out: bool = False  # whether this kind is kept out of the recipe's design and tuning too


class Study(Strict):
    """One entry of `experiments`: a distribution, its shifts, and what to train on it."""

    source: str
    algorithm: Annotated[str, _loadable(get_algorithm)] | None = None  # None: as `learn` chooses
    methods: Some[Annotated[str, _loadable(_load_method)]] = ["l2o", "dr-l2o", "opt-pep"]
    penalty_weights: Some[Positive] | None = None  # of `penalised`; None: the recipe's radii
    horizons: Some[Horizon]
    recipes: Annotated[dict[Name, RecipeUse], Field(min_length=1)]
    tolerances: Some[Positive] = [0.01, 0.05, 0.1]
    data: dict[str, Any] = {}
    sizes: Sizes
    shifted: Shift
    second_shift: Shift | None = None
    sweep: Sweep | None = None
    sweeps: dict[Name, Sweep | None] = {}  # None removes one that an earlier file gave

    def experiment(self, **changes: Any) -> Experiment:
        return get_experiment(self.source)(**(self.data | changes))

    def horizons_of(self, recipe: str) -> list[int]:
        own = self.recipes[recipe].horizons
        return self.horizons if own is None else own

    def shifts(self) -> dict[str, Shift]:
        named = {"shifted": self.shifted, "second_shift": self.second_shift}
        return {name: shift for name, shift in named.items() if shift}

    def suite(self) -> dict[str, Sweep]:
        """Every sweep, by the name that its sets `NAME=VALUE` start with."""
        return {name: kind for name, kind in ({"sweep": self.sweep} | self.sweeps).items() if kind}

    def held_out(self) -> dict[str, dict[str, Any]]:
        """The `size` and `data` of each set that training and selection never see."""
        sets: dict[str, tuple[int, dict[str, Any]]] = {
            "test": (self.sizes.test, {}),
            "calibration": (self.sizes.calibration, {}),
        }
        sets |= {name: (shift.size, shift.data) for name, shift in self.shifts().items()}
        for name, sweep in self.suite().items():
            sets |= {f"{name}={v:g}": (sweep.size, {sweep.setting: v}) for v in sweep.values}
        return {
            name: {"size": size, "data": self.experiment(**changes).model_dump(mode="json")}
            for name, (size, changes) in sets.items()
        }

    def problem_of(self, recipe: str) -> str:
        return self.recipes[recipe].problem or self.experiment().problem


class Family(Strict):
    """One entry of `applications`."""

    problem: Annotated[str, _loadable(get_problem)]
    data: Folder
    sets: Some[Name] = ["test"]
    tolerance: Positive = 1e-4


class Certificates(Strict):
    clusters: Count | None
    confidence: Annotated[float, Field(gt=0, lt=1)]


class Config(Strict):
    output: Folder
    published: Folder
    seeds: Some[NonNegativeInt]
    only_experiments: Many[str]
    only_recipes: Many[str]
    only_horizons: Many[Count]
    only_families: Many[str] = []
    steps: Count | None
    backend: Literal["structured", "clarabel", "diffcp"]
    certificates: Certificates
    recipes: dict[Name, NamedRecipe]
    experiments: dict[Name, Study]
    applications: dict[Name, Family] = {}

    def recipe(self, experiment: str, name: str) -> Recipe:
        """The problem's base, then the changes in `recipes`, the experiment's, and `steps`."""
        named, study = self.recipes[name], self.experiments[experiment]
        base = recipe_for(named.base, get_problem(study.problem_of(name)))
        recipe = study.recipes[name].apply(named.apply(base))
        return recipe.updated(steps=self.steps) if self.steps else recipe

    def algorithm(self, experiment: str, recipe: str) -> str:
        study = self.experiments[experiment]
        accelerated = self.recipe(experiment, recipe).accelerated
        return study.algorithm or get_problem(study.problem_of(recipe)).default_algorithm(
            accelerated
        )

    def trainees(self, experiment: str, recipe: str) -> dict[str, tuple[str, str]]:
        return trainees(self.experiments[experiment].methods, self.algorithm(experiment, recipe))

    def horizons(self, experiment: str, recipe: str) -> list[int]:
        wanted = self.experiments[experiment].horizons_of(recipe)
        return sorted(k for k in wanted if k in (self.only_horizons or wanted))

    def plan(self) -> list[tuple[str, str]]:
        """The pairs of an experiment and a recipe that are to run."""
        return [
            (name, recipe)
            for name, study in self.experiments.items()
            for recipe in study.recipes
            if name in (self.only_experiments or [name])
            and recipe in (self.only_recipes or [recipe])
            and self.horizons(name, recipe)
        ]


def load(raw: Mapping[str, Any]) -> Config:
    """The checked configuration. An `InputError` names the key at fault."""
    with _naming():
        config = Config(**_normalised(raw))
    for name, named in config.recipes.items():
        with _naming("recipes", name):
            named.apply(RECIPES[named.base])
    for name, study in config.experiments.items():
        _check_study(config, name, study)
    _require_among("only_experiments", config.only_experiments, config.experiments)
    _require_among("only_families", config.only_families, config.applications)
    _require_among("only_recipes", config.only_recipes, config.recipes)
    horizons = {
        k: None
        for study in config.experiments.values()
        for recipe in study.recipes
        for k in study.horizons_of(recipe)
    }
    _require_among("only_horizons", config.only_horizons, horizons)
    if not config.plan():
        raise InputError("only_experiments, only_recipes and only_horizons leave nothing to run")
    return config


def _check_study(config: Config, name: str, study: Study) -> None:
    with _naming("experiments", name, "source"):
        get_experiment(study.source)
    shifts = {f"{key}.data": shift.data for key, shift in study.shifts().items()}
    for key, changed in {"data": study.data, **shifts}.items():
        with _naming("experiments", name, key):
            study.experiment(**changed)
    if taken := sorted(STREAMS & set(study.sweeps)):
        raise InputError(f"experiments.{name}.sweeps.{taken[0]}: another set has this name")
    for key, sweep in study.suite().items():
        with _naming("experiments", name, key if key == "sweep" else f"sweeps.{key}"):
            for value in sweep.values:
                study.experiment(**{sweep.setting: value})
    _require_among(f"experiments.{name}.recipes", study.recipes, config.recipes)
    for recipe in study.recipes:
        with _naming("experiments", name, "recipes", recipe):
            config.recipe(name, recipe)


def _require_among(key: str, values: Any, known: Mapping[Any, Any]) -> None:
    for value in values:
        if value not in known:
            raise InputError(f"{key}: {value!r} is not one of {', '.join(map(str, known))}")


def _normalised(value: Any) -> Any:
    """Nested `--config` values arrive as text. Booleans become text, so that none passes as 1."""
    if isinstance(value, Mapping):
        return {str(key): _normalised(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_normalised(item) for item in value]
    if isinstance(value, bool):
        return str(value).lower()
    return None if value in ("null", "None", "~") else value


@contextmanager
def _naming(*prefix: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as invalid:
        lines = [
            ".".join(map(str, (*prefix, *error["loc"])))
            + (": unknown key" if error["type"] == "extra_forbidden" else f": {error['msg']}")
            for error in invalid.errors()
        ]
        raise InputError("\n".join(lines)) from None
    except InputError as error:
        raise InputError(f"{'.'.join(prefix)}: {error}") from None
