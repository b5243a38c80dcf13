"""The first stage of a fit, on the workflow's files. Each rule then calls one of the others."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from drl2o.algorithms import get_algorithm
from drl2o.learning.recipes import Recipe
from drl2o.learning.task import Task, prepare
from drl2o.pipeline import sets


def task_of(path: str, settings: Mapping[str, Any], algorithm: str, copies: str = "") -> Task:
    """The stored training and validation sets, as the problem and under the recipe of a job."""
    training, validation = (
        sets.load(path, name, settings["problem"]) for name in ("train", "validation")
    )
    recipe, backend = Recipe(**settings["recipe"]), settings["backend"]
    task = prepare(
        training, validation, get_algorithm(algorithm), recipe, settings["seed"], backend
    )
    return (
        replace(task, copies=sets.load(copies, "copies", settings["problem"])) if copies else task
    )
