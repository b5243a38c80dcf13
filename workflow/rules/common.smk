"""The checked configuration, the paths, and each job's inputs, settings and resources."""

import sys
from types import SimpleNamespace

import yaml

from drl2o.errors import InputError
from drl2o.pipeline import config as configuration
from drl2o.pipeline.catalogue import FIGURES, TABLES, figure_named, figures_of
from drl2o.pipeline.job import call_python_by_name, lock
from drl2o.pipeline.sources import PACKAGE, closure, plugin

try:
    CONFIG = configuration.load(config)
except InputError as error:
    sys.exit(f"Error in the configuration:\n{error}")

call_python_by_name()

RESOURCES = yaml.safe_load((ROOT / "workflow" / "resources.yaml").read_text())
ENVIRONMENT = str(ROOT / "envs" / "environment.yaml")
MESSAGE = "{rule}: {output[0]}"  # in place of the long list of source files

PLAN = CONFIG.plan()
EXPERIMENTS = list(dict.fromkeys(experiment for experiment, _ in PLAN))

OUT = Path(CONFIG.output).expanduser()
PUBLISHED = Path(CONFIG.published).expanduser()
STUDY = OUT / "{experiment}"
DATA = STUDY / "seed-{seed}" / "data"
RUNS = STUDY / "seed-{seed}" / "{recipe}"
CELL = RUNS / "K{horizon}"
SUMMARY = STUDY / "{recipe}"

SELECTION_SETTINGS = {"epsilons", "stress", "slack"}  # which a training job does not read


wildcard_constraints:
    experiment="|".join(CONFIG.experiments),
    recipe="|".join(CONFIG.recipes),
    seed=r"\d+",
    horizon=r"\d+",
    stress=r"[\d.e+-]+",
    run=r"[\w.+=-]+",
    figure=r"[\w-]+",
    table="|".join(TABLES),


def study(w):
    return CONFIG.experiments[w.experiment]


def recipe_of(w):
    return CONFIG.recipe(w.experiment, w.recipe)


def recipes_of(experiment):
    return [recipe for name, recipe in PLAN if name == experiment]


def cells(name, experiment, recipe):
    """The file `name` of each seed and horizon."""
    horizons = CONFIG.horizons(experiment, recipe)
    wildcards = dict(experiment=experiment, recipe=recipe, seed=CONFIG.seeds, horizon=horizons)
    return expand(CELL / name, **wildcards)


def summaries(name, plan=PLAN):
    return [OUT / experiment / recipe / name for experiment, recipe in plan]


def run_names(w):
    """A cell's training jobs: `l2o`, `dr-l2o=0.01` and so on."""
    radii = [f"={epsilon!r}" for epsilon in dict.fromkeys(recipe_of(w).epsilons)]
    return [m + radius for m in study(w).methods for radius in (radii if m == "dr-l2o" else [""])]


def stressed_file(w):
    recipe = recipe_of(w)
    return DATA / f"stressed-{recipe.stress!r}.h5" if recipe.selection == "stress" else []


def code(script, *kinds):
    """An input function: the script, the modules it imports, and the plug-ins of these kinds."""

    def files(w):
        plugins = [file for kind in kinds for file in plugin_files(w, kind)]
        return closure(ROOT / "scripts" / script, *plugins)

    return files


def plugin_files(w, kind):
    if kind == "experiment":
        return [plugin("experiments", study(w).source)]
    if kind == "problem":
        return [plugin("problems", study(w).experiment().problem)]
    if kind == "baselines":
        return sorted((PACKAGE / "algorithms").glob("*.py"))
    methods = [w.run.partition("=")[0]] if "run" in w.keys() else study(w).methods
    return [plugin("algorithms", study(w).trainee(method)[1]) for method in methods]


def needs(stage, w):
    return RESOURCES[stage] | RESOURCES.get(f"{stage}/{w.experiment}", {})


def threads_of(stage):
    return lambda wildcards: needs(stage, wildcards)["threads"]


def memory_of(stage):
    return lambda wildcards, attempt: attempt * needs(stage, wildcards)["mem_mb"]


def minutes_of(stage):
    def minutes(wildcards, attempt):
        runs = 1
        if stage == "train":
            recipe = recipe_of(wildcards)
            runs = len(recipe.learning_rates) * len(recipe.weight_decays) * len(recipe.starts)
        return attempt * runs * needs(stage, wildcards)["runtime"]

    return minutes


# A job's settings are one plain dictionary: Snakemake reruns the job when it changes.


def source_settings(w):
    return {"source": study(w).source, "data": study(w).experiment().model_dump(mode="json")}


def training_sets_settings(w):
    sizes = study(w).sizes.model_dump(include={"train", "validation", "reference"})
    return source_settings(w) | sizes | {"seed": int(w.seed)}


def held_out_settings(w):
    return {"source": study(w).source, "sets": study(w).held_out(), "seed": int(w.seed)}


def stress_settings(w):
    problem = study(w).experiment().problem
    return {"problem": problem, "stress": float(w.stress), "seed": int(w.seed)}


def train_settings(w):
    name, _, radius = w.run.partition("=")
    method, algorithm = study(w).trainee(name)
    return {
        "name": name,
        "method": method,
        "algorithm": algorithm,
        "epsilon": float(radius) if radius else None,
        "horizon": int(w.horizon),
        "recipe": recipe_of(w).model_dump(mode="json", exclude=SELECTION_SETTINGS),
        "backend": CONFIG.backend,
        "seed": int(w.seed),
    }


def cell_settings(w):
    cell = {"horizon": int(w.horizon)} if "horizon" in w.keys() else {}
    return cell | {
        "recipe_name": w.recipe,
        "algorithms": {method: study(w).trainee(method)[1] for method in study(w).methods},
        "recipe": recipe_of(w).model_dump(mode="json"),
        "seed": int(w.seed),
    }


def certify_settings(w):
    extra = {"shifts": list(study(w).shifts()), "backend": CONFIG.backend}
    return cell_settings(w) | CONFIG.certificates.model_dump() | extra


def summary_settings(w):
    return {"tolerances": study(w).tolerances}


def figure_settings(w):
    figure = figure_named(w.figure)
    entry = CONFIG.experiments[figure.experiment]
    recipe = CONFIG.recipe(figure.experiment, w.recipe)
    notes = [entry.experiment().caveat(), f"Recipe: {w.recipe}."]
    if recipe.margin:
        notes.append(
            f"It trains on a class widened by {recipe.margin:.0%}; "
            "a shift that stays inside that class is covered by the margin."
        )
    titles = {name: shift.title for name, shift in entry.shifts().items()}
    return {
        "kind": figure.kind,
        "caption": figure.caption,
        "titles": titles | ({"sweep": entry.sweep.title} if entry.sweep else {}),
        "note": " ".join(filter(None, notes)),
    }


def figure_data(w, folder=OUT):
    figure = figure_named(w.figure)
    if figure.shows_images:
        wildcards = dict(experiment=figure.experiment, recipe=w.recipe, seed=CONFIG.seeds[0])
        return expand(RUNS / "reconstructions.h5", **wildcards)
    return [folder / figure.experiment / w.recipe / f"{name}.csv" for name in figure.reads]


def last_selection(w):
    return RUNS / f"K{CONFIG.horizons(w.experiment, w.recipe)[-1]}" / "selection.h5"


def planned_figures(experiment, recipe):
    entry = CONFIG.experiments[experiment]
    return figures_of(experiment, has_sweep=bool(entry.sweep), robust="dr-l2o" in entry.methods)


def figure_files(plan=PLAN, folder="figures", keep=lambda name: True):
    return [
        OUT / folder / recipe / f"{name}.{suffix}"
        for experiment, recipe in plan
        for name in planned_figures(experiment, recipe)
        for suffix in ("pdf", "png")
        if keep(name)
    ]


def table_files(plan=PLAN, keep=lambda name: True):
    return [
        OUT / "tables" / recipe / f"{name}.{suffix}"
        for experiment, recipe in plan
        for name in TABLES
        for suffix in ("csv", "md", "tex")
        if TABLES[name] == experiment and keep(name)
    ]


def claim_files(experiments=EXPERIMENTS):
    names = ["claims.csv", "claims.md", "step_times.md"]
    return [OUT / experiment / name for experiment in experiments for name in names]


def of_each_recipe(name):
    """An input function: the file `name` of each cell of an experiment."""
    return lambda w: [f for r in recipes_of(w.experiment) for f in cells(name, w.experiment, r)]


def publication(experiment):
    """The files to publish, which leave out the pictures that show images of a data set."""
    plan = [pair for pair in PLAN if pair[0] == experiment]
    names = ["losses.csv", "losses.md", "schedules.csv", "certificates.csv", "radii.csv", "times.csv"]
    return [
        *(file for name in names for file in summaries(name, plan)),
        *figure_files(plan, keep=lambda name: not figure_named(name).shows_images),
        *table_files(plan),
        *claim_files([experiment]),
    ]


def timed_outputs(w):
    """The outputs of an experiment's data, training, evaluation and certificate jobs."""
    files = [DATA / "training.h5", DATA / "held_out.h5"]
    files = expand(files, experiment=w.experiment, seed=CONFIG.seeds)
    for recipe in recipes_of(w.experiment):
        runs = run_names(SimpleNamespace(experiment=w.experiment, recipe=recipe))
        for name in ["selection", "evaluation", "certificates", *(f"train/{run}" for run in runs)]:
            files += cells(f"{name}.h5", w.experiment, recipe)
    return files


def publish_settings(w):
    recipes = recipes_of(w.experiment)
    return {
        "experiment": w.experiment,
        "output": str(OUT),
        "published": str(PUBLISHED),
        "checkout": str(ROOT),
        "configuration": {
            **CONFIG.model_dump(mode="json", include={"seeds", "backend", "certificates"}),
            "experiment": study(w).model_dump(mode="json", exclude={"recipes", "horizons"}),
            "horizons": {r: CONFIG.horizons(w.experiment, r) for r in recipes},
            "recipes": {r: CONFIG.recipe(w.experiment, r).model_dump(mode="json") for r in recipes},
        },
    }


def published_plan():
    """The planned pairs that have published results."""
    return [(e, r) for e, r in PLAN if (PUBLISHED / e / r / "schedules.csv").exists()]


def require_published(w):
    """An input function that explains why there is nothing to do."""
    return [] if published_plan() else [PUBLISHED / PLAN[0][0] / PLAN[0][1] / "schedules.csv"]
