"""Each job's settings, as one plain dictionary: Snakemake reruns the job when it changes."""

from drl2o.pipeline.catalogue import figure_named
from drl2o.problems import get_problem

SELECTION_SETTINGS = {"epsilons", "stress", "slack"}  # which a training job does not read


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


def copies_settings(w):
    recipe = recipe_of(w).model_dump(mode="json", include={"copies", "copy_count"})
    return {"problem": study(w).experiment().problem, "recipe": recipe, "seed": int(w.seed)}


def fit_settings(w):
    return {
        "problem": study(w).problem_of(w.recipe),
        "horizon": int(w.horizon),
        "recipe": recipe_of(w).model_dump(mode="json", exclude=SELECTION_SETTINGS),
        "backend": CONFIG.backend,
        "seed": int(w.seed),
    }


def train_settings(w):
    name, _, radius = w.run.partition("=")
    method, algorithm = trainee_of(w)
    own = {"name": name, "method": method, "algorithm": algorithm}
    return own | {"epsilon": float(radius) if radius else None} | fit_settings(w)


def cell_settings(w):
    cell = {"horizon": int(w.horizon)} if "horizon" in w.keys() else {}
    return cell | {
        "recipe_name": w.recipe,
        "problem": study(w).problem_of(w.recipe),
        "risks": {name: risk for name, (risk, _) in trainees_of(w).items()},
        "algorithms": {name: algorithm for name, (_, algorithm) in trainees_of(w).items()},
        "backend": CONFIG.backend,
        "recipe": recipe_of(w).model_dump(mode="json"),
        "seed": int(w.seed),
    }


def certify_settings(w):
    extra = {"shifts": list(study(w).shifts())}
    return cell_settings(w) | CONFIG.certificates.model_dump() | extra


def summary_settings(w):
    return {"tolerances": study(w).tolerances}


def figure_settings(w):
    figure = figure_named(w.figure)
    entry = CONFIG.experiments[figure.experiment]
    recipe = CONFIG.recipe(figure.experiment, w.recipe)
    notes = [entry.experiment().caveat(), f"Recipe: {w.recipe}."]
    if (metric := recipe.metric_on(get_problem(entry.problem_of(w.recipe)))) != "gap":
        gap = ", and not on the gap, which decides what is solved" * (figure.kind == "solved")
        notes.append(f"It trains on the metric ‘{metric}’{gap}.")
    if recipe.margin:
        notes.append(
            f"It trains on a class widened by {recipe.margin:.0%}; "
            "a shift that stays inside that class is covered by the margin."
        )
    suite, data = entry.suite(), entry.experiment()
    marks = {
        "trained": {name: getattr(data, sweep.setting) for name, sweep in suite.items()},
        "held_out": [name for name, sweep in suite.items() if sweep.held_out],
    }
    return {
        "kind": figure.kind,
        "caption": figure.caption,
        "titles": {name: shift.title for name, shift in (entry.shifts() | suite).items()},
        "options": marks if figure.kind == "shift" else {},
        "note": " ".join(filter(None, notes)),
    }


def publish_settings(w):
    entry = study(w).model_dump(mode="json", exclude={"recipes", "horizons"})
    return {
        "name": f"{w.experiment}/{w.recipe}",
        "output": str(OUT),
        "published": str(PUBLISHED),
        "checkout": str(ROOT),
        "configuration": {
            **CONFIG.model_dump(mode="json", include={"seeds", "backend", "certificates"}),
            "experiment": entry | {"algorithm": CONFIG.algorithm(w.experiment, w.recipe)},
            "horizons": {w.recipe: CONFIG.horizons(w.experiment, w.recipe)},
            "recipes": {w.recipe: recipe_of(w).model_dump(mode="json")},
        },
    }


def family_settings(w):
    return CONFIG.applications[w.family].model_dump(include={"problem", "tolerance", "sets"})
