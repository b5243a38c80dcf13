import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from drl2o import cli


@pytest.fixture
def drl2o(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder, and return its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli.runtime, "configure", lambda: None)
    return lambda *words: (cli.main(list(map(str, words))), *capsys.readouterr())


def test_help_loads_nothing_heavy():
    code = "import sys, drl2o.cli; assert not {'jax', 'numpy'} & set(sys.modules); drl2o.cli.main()"
    shown = subprocess.check_output([sys.executable, "-c", code, "--help"], text=True)
    assert all(word in shown for word in ("learn", "certify", "evaluate", "reproduce"))


@pytest.mark.parametrize("name", ["quadratic", "lasso", "lp"])
def test_certify_matches_the_reference_cases(name, drl2o, cases):
    entries = json.loads((cases / "expected.json").read_text())
    entries = [entry for entry in entries if entry["schedule"] == f"{name}-3.csv"]
    assert entries
    for entry in entries:
        words = [
            "certify",
            cases / entry["data"],
            "--schedule",
            cases / entry["schedule"],
            "--json",
        ]
        words += [f"--{key}={entry[key]}" for key in ("problem", "epsilon", "norm", "loss")]
        found = json.loads(drl2o(*words, "--metric", "gap")[1])
        for key in ("empirical", "robust", "worst_case"):
            assert found[key] == pytest.approx(entry[key], rel=1e-4)
        if expected := entry["robust_gradient"]:
            error = [np.subtract(found["robust_gradient"][k], v) for k, v in expected.items()]
            assert np.linalg.norm(error) <= 1e-2 * np.linalg.norm(list(expected.values()))


def test_learn_then_certify_and_evaluate(drl2o, arrays):
    np.savez("my data.npz", **arrays("quadratic", L=None, mu=None, radius=None))
    common = ["my data.npz", "--problem", "quadratic"]
    options = ["--horizon", 2, "--steps", 10, "--batch-size", 3, "--out", "new folder/my steps.csv"]
    status, printed, _ = drl2o("learn", *common, *options)
    assert status == 0 and "standard step" in printed and "validation loss" in printed
    record = json.loads(Path("new folder/my steps.json").read_text())
    assert record["validation_loss"] < record["standard"]["validation_loss"]

    common += ["--schedule", "new folder/my steps.csv"]
    options = ["--epsilon", record["epsilon"], "--clusters", record["clusters"], "--json"]
    found = json.loads(drl2o("certify", *common, *options)[1])
    assert found["constants"] == record["constants"]
    assert found["robust"] == pytest.approx(record["certificate"]["robust"])

    table = pd.read_csv(io.StringIO(drl2o("evaluate", *common)[1]))
    assert table["loss"].mean() == pytest.approx(found["empirical"])
    assert table["inside"].all() and "chebyshev" in table

    np.savez("my data.npz", Q=3 * arrays("quadratic")["Q"], x0=arrays("quadratic")["x0"])
    assert not pd.read_csv(io.StringIO(drl2o("evaluate", *common)[1]))["inside"].any()
    status, _, message = drl2o("certify", *common, *options)
    assert status == 1 and "would cover it" in message and "my steps.json" in message


@pytest.mark.slow
def test_a_sparse_lp_in_a_file(drl2o, arrays, cases):
    data = arrays("lp")
    for name in "AG":
        entries = [sparse.coo_array(matrix) for matrix in data.pop(name)]
        data |= {f"{name}_{k}": [getattr(m, k) for m in entries] for k in ("data", "row", "col")}
    np.savez("sparse.npz", **data)
    options = ["--problem", "lp", "--schedule", cases / "lp-3.csv", "--epsilon", 0.02, "--json"]
    thin, dense = (
        json.loads(drl2o("certify", path, *options)[1]) for path in ("sparse.npz", cases / "lp.npz")
    )
    assert thin["robust"] == pytest.approx(dense["robust"], rel=1e-5)


@pytest.mark.parametrize("step", [30.0, 1e200])
def test_a_diverging_schedule_is_certified_as_large(step, drl2o, cases):
    Path("s.csv").write_text("step\n" + f"{step}\n" * 3)
    options = ["--problem", "lasso", "--schedule", "s.csv", "--epsilon", 0.02, "--json"]
    found = json.loads(
        drl2o("certify", cases / "lasso.npz", *options)[1], parse_constant=pytest.fail
    )
    assert 1e8 < found["empirical"] <= found["robust"] <= found["worst_case"]


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({"x0": None}, [], "'x0' is missing"),
        ({"L": 2.0}, [], "would cover it"),
        ({"Q": np.eye(12), "x0": np.ones(12)}, [], "at least 2 instances"),
        ({}, ["--epsilon", "-1e-3"], "epsilon must be non-negative"),
        ({}, ["--epsilon", "nan"], "epsilon must be non-negative"),
        ({}, ["--horizon", 10**9], "limit"),
        ({}, ["--batch-size", 10**9], "limit|batch_size"),
        ({}, ["--steps", 0], "steps = 0"),
        ({}, ["--problem", "quadratics"], "unknown problem"),
        ({}, ["--algorithm", "pdhg"], "pdhg solves saddle problems"),
        ({}, ["--metric", "residual"], "unknown metric"),
        ({}, ["--out", "d.npz"], "would overwrite"),
        ({}, ["--out", "s.csv/inner.csv"], "cannot be written"),
        ({}, ["--out", "notes.csv"], "not a schedule's record"),
    ],
)
def test_bad_input_leaves_every_file_intact(changes, options, cause, drl2o, arrays):
    np.savez("d.npz", **arrays("quadratic", **changes))
    Path("s.csv").write_text("step\n0.1\n")
    Path("notes.json").write_text("[1]")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    usual = ["--problem", "quadratic", "--horizon", 2, "--out", "s.csv"]
    status, printed, message = drl2o("learn", "d.npz", *usual, *options)
    assert (status, printed, message.count("\n")) == (1, "", 1)
    assert any(words in message for words in cause.split("|"))
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_reproduce_finds_its_presets_from_any_folder(drl2o):
    command = cli.snakemake_command("quick", ["figure1", "--configfile", "mine.yaml", "-c", "2"])
    _, _, _, _, preset, mine, _, snakefile, *rest = command
    assert Path(preset).is_file() and Path(snakefile).is_file()
    assert (mine, rest) == ("mine.yaml", ["figure1", "-c", "2"])
    assert preset in cli.snakemake_command(None, ["--configfile", "workflow/presets/quick.yaml"])
