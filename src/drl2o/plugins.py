"""Find an algorithm, a problem or an experiment by name or by the path of its file."""

import functools
import importlib
import importlib.util
import pkgutil
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from drl2o.errors import InputError


def load(package: str, name: str, attribute: str) -> Any:
    """`attribute` of the module `name` of `package`, or of the Python file `name`."""
    if name.endswith(".py"):
        module = _import_file(Path(name).resolve())
        if not hasattr(module, attribute):
            raise InputError(f"{name} does not define {attribute}")
        return getattr(module, attribute)
    stem = name.lower().replace("-", "_")
    if stem in _modules(package):
        module = importlib.import_module(f"{package}.{stem}")
        if hasattr(module, attribute):
            return getattr(module, attribute)
    known = ", ".join(names(package, attribute))
    raise InputError(f"unknown {attribute.lower()} '{name}': give one of {known}, or a .py file")


def names(package: str, attribute: str) -> list[str]:
    """The modules of `package` that define `attribute`."""
    return [
        stem
        for stem in _modules(package)
        if hasattr(importlib.import_module(f"{package}.{stem}"), attribute)
    ]


def _modules(package: str) -> list[str]:
    return [found.name for found in pkgutil.iter_modules(importlib.import_module(package).__path__)]


@functools.cache
def _import_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"drl2o_plugin_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"{path} does not exist")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
