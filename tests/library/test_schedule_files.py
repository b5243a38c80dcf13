import json

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays as matrices

from drl2o import InputError, Schedule
from drl2o.algorithms import get_algorithm
from drl2o.formats import data
from drl2o.problems import get_problem


def load(folder, text, *options):
    (folder / "s.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return Schedule.load(folder / "s.csv", *options)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(matrices(float, (4, 3), elements=st.floats(1e-300, 1e300)))
def test_round_trip_is_exact(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("with space") / "my steps.csv"
    Schedule(get_algorithm("pdhg"), values, {"radius": 2.0}, {"epsilon": np.inf}).save(path)
    loaded = Schedule.load(path)
    np.testing.assert_array_equal(loaded.values, values)
    assert (loaded.constants, loaded.report) == ({"radius": 2.0}, {"epsilon": np.inf})
    json.loads(path.with_suffix(".json").read_text(), parse_constant=pytest.fail)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffstep,momentum\r\n0.5,0\r\n1.25,0.1\r\n",
        "Step;MOMENTUM\n0,5;0\n1,250;1,0E-01\n",
        '"step","momentum"\n"0,5","0"\n"1,25","0,1"',
        "momentum\tstep\n0\t0.5\n0.1\t1.25\n",
        "My step sizes,\n,\n step , momentum ,\n\n0.5, 0,\n,,\n1.25, 0.1,\n\n",
        "sep=;\nk;step;momentum\n1;0.5;0\n2;1.25;0.1\n",
        'step,momentum,remarks\n0.5,0,"short, safe"\n1.25,0.1\n',
        ",step,momentum\n0,0.5,0\n1,1.25,0.1\n",
        "# step momentum\n5e-1   0\n# longer\n1.25 0.1\n",
    ],
)
def test_as_spreadsheets_save_it(text, tmp_path):
    assert load(tmp_path, text, "fista").values.tolist() == [[0.5, 0], [1.25, 0.1]]


def test_one_column_with_decimal_commas(tmp_path):
    assert load(tmp_path, "step\n0,5\n1,25\n", "ista").values.tolist() == [[0.5], [1.25]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("0.1\n0.2\n", "no header"),
        ("step\n", "no steps"),
        ("step\n0.1\n-0.2\n", "step is -0.2 in row 2"),
        ("step\n0\n", "must be positive"),
        ("step\n0.1\n#DIV/0!\n", "line 3.*not a number"),
        ('step\n""\n0.1\n', "line 2.*is empty"),
        ("step\nnan\n", "NaN"),
        ("step\nabc\n", "line 2.*'abc' is not a number"),
        ("step\n1,250\n", "ambiguous"),
        ("step\n0,5\n1.250\n", "ambiguous"),
        ("step,momentom\n0.1,0.2\n", "'momentom' is unknown"),
        ("step,step\n0.1,0.2\n", "twice"),
        ("step,momentum\n0.1,0.2\n0.1\n", "line 3, column 'momentum' is empty"),
        ("step,momentum\n1,5,0,2\n", "has no name"),
        ("k,step\n2,0.1\n1,0.2\n", "does not count the rows"),
        ("step,momentum\n0.1,0.2\n", "momentum and nesterov"),
        ("tau,rho,sigma\n1,1,1\n", "among momentum, step"),
        ("step\n" + "0.1\n" * 65, "limit is 1 to 64"),
        ("step\n0.1\n".encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_bad_schedules(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text, None, get_problem("quadratic"))


def test_an_edited_table_keeps_the_class_and_loses_the_certificate(tmp_path):
    report = {"certificate": {"robust": 1.0}}
    Schedule(get_algorithm("nesterov"), [[0.5, 0]], {"L": 2.0}, report).save(tmp_path / "s.csv")
    edited = load(tmp_path, "step,momentum\n0.9,0\n")
    assert (edited.algorithm.name, edited.constants, edited.report) == ("nesterov", {"L": 2.0}, {})


def test_hdf5_and_npz_agree(arrays, tmp_path):
    expected = arrays("lasso")
    np.savez_compressed(tmp_path / "d.npz", **expected)
    with h5py.File(tmp_path / "d.h5", "w") as file:
        file.update({name: value for name, value in expected.items() if name != "lam"})
        file.attrs["lam"] = expected["lam"]
    for path in (tmp_path / "d.npz", tmp_path / "d.h5"):
        np.testing.assert_equal(data.read_arrays(path), expected)
        path.write_bytes(path.read_bytes()[:-200])
        with pytest.raises(InputError, match="truncated"):
            data.read_arrays(path)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


def test_pickles_are_never_loaded(tmp_path):
    np.savez(tmp_path / "d.npz", A=np.array([Trap()]))
    with pytest.raises(InputError, match="'A' .* pickled"):
        data.read_arrays(tmp_path / "d.npz")


def test_an_oversized_file_is_refused_unread(tmp_path):
    with h5py.File(tmp_path / "d.h5", "w") as file:
        file.create_dataset("Q", (10**6, 10**6), float, chunks=(10, 10))
    with pytest.raises(InputError, match="past the limit"):
        data.read_arrays(tmp_path / "d.h5")
