import os
import pickle
import subprocess
import sys
from dataclasses import replace

import jax
import numpy as np
import pytest
from reference import lifting_of, small_problem, small_schedule

from drl2o import compiled
from drl2o.algorithms import get_algorithm
from drl2o.algorithms.known_schedules import long_steps, with_momentum
from drl2o.identity import Foreign, described
from drl2o.pep.lifting import Lifting
from drl2o.pep.risks import evaluate_risk
from drl2o.problems import get_problem


def mappings():
    return compiled.MAPPINGS.read_bytes().count(b"\n")


@pytest.mark.skipif(not compiled.MAPPINGS.exists(), reason="the limit is Linux's")
def test_a_crowded_process_releases_its_compiled_code(monkeypatch):
    problem = small_problem("quadratic")
    setting = lifting_of(problem), problem, small_schedule("quadratic", 3), 0.0
    expected = evaluate_risk(*setting).value
    kernel = jax.jit(lambda x: x**2 + 1)
    for size in range(1, 60):
        kernel(np.ones(size))
    crowded = mappings()
    monkeypatch.setattr(compiled, "CROWDED", crowded - 50)
    assert evaluate_risk(*setting).value == expected
    assert mappings() < crowded - 50


def test_a_sum_over_many_rows_is_right():
    """jaxlib 0.10.2 got a fifth of these wrong."""
    rng = np.random.default_rng(0)
    A, x = rng.normal(size=(3, 3)), rng.normal(size=(20_000, 3))
    found = jax.jit(jax.vmap(lambda v: ((A @ v) ** 2).sum()))(x)
    np.testing.assert_allclose(found, ((x @ A.T) ** 2).sum(axis=1))


JOB = """
import sys
from drl2o import runtime
runtime.configure(threads=1)
import jax, drl2o
traced = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, seconds, fun_name="", **_: "trace" in event and traced.append(fun_name)
)
problem = drl2o.make_problem("quadratic", {"Q": [[1.0, 0], [0, 2]], "x0": [[1.0, 1], [1, -2]]})
found = drl2o.certify(problem, drl2o.Schedule(sys.argv[1], [[0.4, 0.5]] * 2), epsilon=0.01)
print(traced.count("stored"), found.robust, found.worst_case, found.robust_gradient.sum())
"""


def test_a_later_process_loads_the_same_results_without_tracing(tmp_path):
    def job(algorithm):
        settings = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", JOB, algorithm]
        traces, *numbers = subprocess.check_output(command, env=settings, text=True).split()
        return int(traces), numbers

    traces, first = job("momentum")
    assert traces > 0 and job("momentum") == (0, first)
    assert job("nesterov")[1] != first  # the shapes are the same
    for damaged in sorted(tmp_path.glob("*-cache"), key=lambda path: path.stat().st_size)[::5]:
        damaged.write_bytes(b"\xff" + damaged.read_bytes()[:40])
    assert job("momentum")[1] == first


def test_only_what_the_source_fixes_has_a_name():
    ista = get_algorithm("ista")
    assert described(Lifting(ista)) == described(Lifting(replace(ista)))
    assert described(Lifting(ista)) != described(Lifting(ista, loss="weighted"))
    assert described(with_momentum(long_steps, 0.1)) != described(with_momentum(long_steps, 0.2))

    class Mine(get_problem("lasso")):
        pass

    own_loop = replace(ista, run=lambda oracles, schedule: iter(()))
    for foreign in (own_loop, jax.tree.structure(Mine({}, {}, None)), np.ones(2), object()):
        with pytest.raises(Foreign):
            described(foreign)


SAME_PROGRAM = """
import sys
from drl2o import runtime
runtime.configure(threads=1)
import jax.numpy as jnp, numpy as np
from drl2o import compiled
def work(x):
    return jnp.sin(x).sum()
if sys.argv[1] == "ours":
    compiled.described = lambda parts: "work"
print(compiled.jit()(work)(np.arange(3.0)))
"""


def test_a_users_function_leaves_the_stored_one_with_the_same_program_whole(tmp_path):
    """An executable that JAX's own cache supplied would be stored without its kernels."""
    settings = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    for whose in ("theirs", "ours", "ours"):
        printed = subprocess.check_output([sys.executable, "-c", SAME_PROGRAM, whose], env=settings)
        assert float(printed) == pytest.approx(np.sin([1, 2]).sum())
        assert any(tmp_path.glob("program-*")) == (whose == "ours")


TABLE = """
from drl2o import runtime
runtime.configure(threads=1)
import jax.numpy as jnp, numpy as np
from drl2o import compiled
compiled.described = lambda parts: parts[1]
table = lambda seed: np.random.default_rng(seed).random(5000, np.float32)
dot = compiled.jit(0)(lambda seed, x: jnp.asarray(table(seed)) @ x)
x = np.ones(5000, np.float32)
for seed in (1, 2):
    np.testing.assert_allclose(dot(seed, x), table(seed).sum(), rtol=1e-5)
"""


def test_programs_that_differ_only_in_a_large_constant_are_stored_apart(tmp_path):
    settings = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}
    subprocess.check_call([sys.executable, "-c", TABLE], env=settings)
    assert len(list(tmp_path.glob("program-*"))) == 2


def test_a_type_is_the_same_after_it_was_stored():
    kind = jax.typeof(np.ones(3))
    assert pickle.loads(pickle.dumps(kind)) == kind
