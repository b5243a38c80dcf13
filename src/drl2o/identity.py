"""Names for code and settings that mean the same in another process."""

import dataclasses
import functools
import hashlib
import sys
from pathlib import Path
from types import FunctionType
from typing import Any

import jax

PACKAGE = Path(__file__).parent
NUMERICAL = ("algorithms", "certificates", "conic", "learning", "pep", "problems", "solving")


class Foreign(Exception):
    """Something that this package's source does not determine, such as a plug-in or an array."""


@functools.cache
def source_digest() -> str:
    """A hash of the modules that compute."""
    files = (file for folder in NUMERICAL for file in sorted((PACKAGE / folder).rglob("*.py")))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


def described(thing: Any) -> Any:
    """Nested plain values that, with `source_digest`, fix what `thing` does."""
    if type(thing) in (type(None), bool, int, float, str):
        return thing
    if isinstance(thing, type):
        return _class_name(thing)
    if isinstance(thing, jax.tree_util.PyTreeDef):
        return described((thing.node_data(), thing.children()))
    if isinstance(thing, FunctionType):
        code = thing.__code__
        if not any(Path(code.co_filename).is_relative_to(PACKAGE / part) for part in NUMERICAL):
            raise Foreign
        captured = [cell.cell_contents for cell in thing.__closure__ or ()], thing.__defaults__
        return thing.__module__, code.co_qualname, code.co_firstlineno, described(captured)
    if dataclasses.is_dataclass(thing):
        parts = [getattr(thing, field.name) for field in dataclasses.fields(thing)]
    elif isinstance(thing, tuple | list):
        parts = list(thing)
    elif isinstance(thing, str):
        parts = [str(thing), *vars(thing).values()]
    else:
        raise Foreign
    return _class_name(type(thing)), [described(part) for part in parts]


def _class_name(kind: type) -> tuple[str, str]:
    package, _, inside = kind.__module__.partition(".")
    ours = package == PACKAGE.name and inside.partition(".")[0] in NUMERICAL
    ours |= package == "optax"  # its states, whose version is in every key
    declared = getattr(sys.modules.get(kind.__module__), kind.__qualname__, None) is kind
    if kind not in (tuple, list, dict, type(None)) and not (ours and declared):
        raise Foreign
    return kind.__module__, kind.__qualname__
