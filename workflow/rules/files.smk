"""The files that the jobs read and write, source code included."""

from types import SimpleNamespace

from drl2o.pep.risks import get_risk
from drl2o.pipeline.catalogue import figure_named, figures_of
from drl2o.pipeline.sources import PACKAGE, closure, plugin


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
        name = study(w).problem_of(w.recipe) if "recipe" in w.keys() else study(w).experiment().problem
        return [plugin("problems", name)]
    if kind == "baselines":
        return sorted((PACKAGE / "algorithms").glob("*.py"))
    if "algorithm" in w.keys():
        return [plugin("algorithms", opening_algorithm(w))]
    trainees = trainees_of(w)
    names = [w.run.partition("=")[0]] if "run" in w.keys() else trainees
    risks = [plugin("pep/risks", trainees[name][0]) for name in names]
    return risks + [plugin("algorithms", trainees[name][1]) for name in names]


def cells(name, experiment, recipe):
    """The file `name` of each seed and horizon."""
    horizons = CONFIG.horizons(experiment, recipe)
    wildcards = dict(experiment=experiment, recipe=recipe, seed=CONFIG.seeds, horizon=horizons)
    return expand(CELL / name, **wildcards)


def summaries(name, plan=PLAN):
    return [OUT / experiment / recipe / name for experiment, recipe in plan]


def run_names(w):
    """A cell's training jobs: `l2o`, `dr-l2o=0.01` and so on."""

    def radii(risk):
        own = study(w).penalty_weights if get_risk(risk).weighs else None
        return [f"={epsilon!r}" for epsilon in dict.fromkeys(own or recipe_of(w).epsilons)]

    return [
        name + radius
        for name, (risk, _) in trainees_of(w).items()
        for radius in (radii(risk) if get_risk(risk).has_radius else [""])
    ]


def stressed_file(w):
    recipe = recipe_of(w)
    return DATA / f"stressed-{recipe.stress!r}.h5" if recipe.selection == "stress" else []


def copies_file(w):
    wanted = "run" not in w.keys() or get_risk(trainee_of(w)[0]).with_copies
    return RUNS / "copies.h5" if recipe_of(w).copies and wanted else []


def opening_file(w):
    """The opening round that an algorithm's radii share."""
    risk, algorithm = trainee_of(w)
    shared = recipe_of(w).opening and get_risk(risk).with_copies
    return CELL / "opening" / f"{Path(algorithm).stem}.h5" if shared else []


def opening_algorithm(w):
    return next(name for _, name in trainees_of(w).values() if Path(name).stem == w.algorithm)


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
    return figures_of(experiment, has_sweep=bool(entry.suite()), robust="dr-l2o" in entry.methods)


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


def compared_quadratics(w):
    """Section 6.2 compares LASSO with the quadratics, which can be checked if both are to run."""
    recipes = recipes_of("quadratic") if w.experiment == "lasso" else []
    return [file for recipe in recipes for file in cells("evaluation.h5", "quadratic", recipe)]


def publication(w):
    """The files to publish, which leave out the pictures that show images of a data set."""
    plan = [(w.experiment, w.recipe)]
    names = ["losses.csv", "losses.md", "schedules.csv", "certificates.csv", "radii.csv", "times.csv"]
    return [
        *(file for name in names for file in summaries(name, plan)),
        *figure_files(plan, keep=lambda name: not figure_named(name).shows_images),
        *table_files(plan),
    ]


def forget_publishing():
    """Snakemake keeps a target's temporary files, and would then skip publishing next time."""
    for marker in OUT.glob("*/published.done"):
        marker.unlink()


def timed_outputs(w):
    """The outputs of a recipe's training, selection, evaluation and certificate jobs."""
    runs = run_names(w)
    names = ["selection", "evaluation", "certificates", *(f"train/{run}" for run in runs)]
    files = [CELL / f"{name}.h5" for name in names]
    openings = (opening_file(SimpleNamespace(**w, run=run)) for run in runs)
    files += set(filter(None, openings))
    horizons = CONFIG.horizons(w.experiment, w.recipe)
    return expand(files, **w, seed=CONFIG.seeds, horizon=horizons)


def manifest_file(w):
    """Version 0.1.0 wrote one manifest for all of an experiment's recipes."""
    own = PUBLISHED / w.experiment / w.recipe / "manifest.json"
    return own if own.exists() else PUBLISHED / w.experiment / "manifest.json"


def published_plan():
    """The planned pairs that have published results."""
    return [(e, r) for e, r in PLAN if (PUBLISHED / e / r / "schedules.csv").exists()]


def require_published(w):
    """An input function that explains why there is nothing to do."""
    return [] if published_plan() else [PUBLISHED / PLAN[0][0] / PLAN[0][1] / "schedules.csv"]


def family_file(w, name):
    """A relative path is looked for in the working folder, then beside the Snakefile."""
    path = Path(f"{CONFIG.applications[w.family].data}-{name}.npz").expanduser()
    return path if path.exists() else ROOT / path


def family_code(script):
    def files(w):
        problem = CONFIG.applications[w.family].problem
        solvers = [*PACKAGE.glob("algorithms/*.py"), *PACKAGE.glob("solving/schemes/*.py")]
        return closure(ROOT / "scripts" / script, plugin("problems", problem), *solvers)

    return files
