"""Compiled functions that a later process loads without tracing them again.

JAX's own cache is keyed by the traced program, and tracing an unrolled algorithm takes longer than
training it. This one is keyed by the source, the static arguments and the shapes. It serves only
this package's own problems and algorithms, on a CPU; all else goes through `jax.jit`.
"""

import copyreg
import functools
import gc
import hashlib
import os
import pickle
import platform
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import serialize_executable

from drl2o.errors import InputError
from drl2o.files import replacing
from drl2o.identity import Foreign, described, source_digest
from drl2o.runtime import QUICK

MAPPINGS = Path("/proc/self/maps")
CROWDED = 30_000
BRIEF = 1e6  # calls × numbers in the arguments, below which optimising costs more than it saves

_loaded: dict[tuple, Callable] = {}
_calls: ContextVar[float] = ContextVar("calls", default=np.inf)
_config: Any = jax.config
_events: set[str] = set()  # JAX reports durations only as it compiles


def _note(event: str, duration_secs: float, **details: str | int) -> None:
    _events.add(event)


jax.monitoring.register_event_duration_secs_listener(_note)
# JAX compares this part of a type by identity, so a loaded executable must not get a copy of it.
copyreg.pickle(type(jax.typeof(0.0).layout), lambda layout: "AutoLayout")


def make_room() -> None:
    """Drop compiled code if it is crowding the process. What is used again is reloaded.

    Each kernel takes some memory mappings, a horizon takes thousands, and XLA crashes at Linux's
    default limit of 65,530.
    """
    if _events and MAPPINGS.exists() and MAPPINGS.read_bytes().count(b"\n") > CROWDED:
        _loaded.clear()
        jax.clear_caches()
        gc.collect()
    _events.clear()


@contextmanager
def expecting(calls: int) -> Iterator[None]:
    """Say how often each function will run. Brief work is compiled without LLVM's optimisations.

    That takes a third of the time, and gives code that is half as fast. The choice is made from
    sizes and not by a clock, so that a repeated run rounds in the same way.
    """
    token = _calls.set(calls)
    try:
        yield
    finally:
        _calls.reset(token)


def is_traced(tree: Any) -> bool:
    """Whether it is under `jit` or `vmap`, where nothing can depend on a result."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def jit(*static: int) -> Callable[[Callable], Callable]:
    """A decorator like `jax.jit`, for positional arguments, of which those at `static` are so."""
    return lambda function: _stored(function, static, function)


def vjp(*static: int) -> Callable[[Callable], Callable]:
    """A decorator that gives the value, and the pullback to the last argument."""

    def decorate(function: Callable) -> Callable:
        @functools.partial(jax.jit, static_argnums=static)
        def linearised(*arguments: Any) -> tuple:
            return jax.vjp(functools.partial(function, *arguments[:-1]), arguments[-1])

        def forward(*arguments: Any) -> tuple:
            value, pullback = linearised(*arguments)
            return value, jax.tree.leaves(pullback)

        def backward(*arguments: Any) -> Any:
            # A pullback cannot be stored, so its arrays are put back into a traced one.
            *given, residuals, cotangent = arguments
            layout: Any = jax.tree.structure(linearised(*given)[1])
            return layout.unflatten(residuals)(cotangent)[0]

        there, back = (_stored(part, static, function) for part in (forward, backward))

        def both(*arguments: Any) -> tuple[Any, Callable]:
            value, residuals = there(*arguments)
            return value, functools.partial(back, *arguments, residuals)

        return both

    return decorate


def _stored(function: Callable, static: tuple[int, ...], origin: Callable) -> Callable:
    jitted = jax.jit(function, static_argnums=static)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        fixed = {i: arguments[i] for i in static if i < len(arguments)}
        layout: Any
        leaves, layout = jax.tree.flatten(
            [None if i in fixed else a for i, a in enumerate(arguments)]
        )
        if _config.jax_disable_jit or is_traced(leaves):
            return jitted(*arguments)
        types = tuple(map(jax.typeof, leaves))
        brief = _calls.get() < BRIEF / (1 + sum(kind.size for kind in types))
        signature = tuple(fixed.values()), layout, types, brief
        if (function, signature) not in _loaded:

            def stored(*leaves: Any) -> Any:
                return jitted(*(fixed.get(i, a) for i, a in enumerate(layout.unflatten(leaves))))

            index = _index(function.__name__, origin, *signature)
            if index:
                _loaded[function, signature] = _executable(index, stored, leaves, brief)
            else:
                stored.__name__ = "unstored"  # JAX caches it, and `_compile` must not find that
                _loaded[function, signature] = jax.jit(stored, compiler_options=_options(brief))
        return _loaded[function, signature](*leaves)

    return call


def _index(name: str, origin: Callable, fixed: tuple, layout: Any, *details: Any) -> Path | None:
    """The file that names this call's executable, or None if it cannot have one."""
    if not _config.jax_compilation_cache_dir or jax.default_backend() != "cpu":
        return None
    try:
        code = source_digest(), described((origin, fixed, layout))
    except Foreign:
        return None
    return _entry(name, code, details, jax.config.values)


def _executable(index: Path, function: Callable, leaves: list, brief: bool) -> Callable:
    """Executables are named by their programs, so an edit of the source compiles few anew."""
    _events.add("load")
    with suppress(OSError, ValueError):
        if found := _read(index.with_name(index.read_text())):
            return found
    with _setting("jax_embedded_constants_max_bytes", -1):  # or the text would leave some out
        lowered = jax.jit(function).lower(*leaves)
    file = _entry("program", lowered.as_text(), lowered.in_avals, lowered.out_tree, brief)
    if not (found := _read(file)):
        found = _compile(lowered, _options(brief))
        _write(file, zlib.compress(pickle.dumps(serialize_executable.serialize(found)), 1))
    _write(index, file.name.encode())
    return found


def _options(brief: bool) -> dict[str, Any]:
    if jax.default_backend() != "cpu":
        return {}
    return QUICK | ({"xla_backend_optimization_level": 0} if brief else {})


def _compile(lowered: Any, options: dict[str, Any]) -> Any:
    """Past JAX's own cache, since an executable that came from there cannot be stored again.

    This only stops JAX from writing, so nothing else may compile a function of the same name.
    """
    with _setting("jax_persistent_cache_min_compile_time_secs", float("inf")):
        return lowered.compile(options)


@contextmanager
def _setting(name: str, value: float) -> Iterator[None]:
    usual = jax.config.values[name]
    jax.config.update(name, value)
    try:
        yield
    finally:
        jax.config.update(name, usual)


def _entry(name: str, *key: Any) -> Path:
    digest = hashlib.sha256(repr((key, _platform())).encode()).hexdigest()
    return Path(_config.jax_compilation_cache_dir) / f"{name}-{digest}-cache"


@functools.cache
def _platform() -> tuple:
    """A cluster's nodes share the cache, and need not share their instruction set."""
    lines = Path("/proc/cpuinfo").read_text().splitlines() if MAPPINGS.exists() else []
    features = {line for line in lines if line.startswith(("flags", "Features"))}
    libraries = [version(name) for name in ("jax", "jaxlib", "numpy", "optax")]
    settings = [os.environ.get(name) for name in ("XLA_FLAGS", "PJRT_NPROC")]
    return platform.machine(), sorted(features), libraries, settings, QUICK


def _read(file: Path) -> Callable | None:
    _link_lapack()
    try:
        parts = pickle.loads(zlib.decompress(file.read_bytes()))
        return serialize_executable.deserialize_and_load(*parts)
    except Exception:  # absent, or damaged in any of many ways
        return None


@functools.cache
def _link_lapack() -> None:
    """JAX does so only as it lowers a factorisation, and loaded code would crash without it."""
    jax.jit(jax.lax.linalg.cholesky).lower(np.eye(1))


def _write(file: Path, content: bytes) -> None:
    with suppress(OSError, InputError), replacing(file) as scratch:
        scratch.write_bytes(content)
