"""A schedule: a CSV with a row a step, and beside it a JSON file of what it was learned for."""

import glob
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from drl2o import algorithms, plugins
from drl2o.algorithms import get_algorithm
from drl2o.certificates.certificate import Certificate
from drl2o.certificates.quantiles import Guarantee
from drl2o.errors import InputError
from drl2o.files import is_device, replacing, require_writable, scratch_of, write_text
from drl2o.formats.table import format_table, read_table
from drl2o.pep.contracts import Algorithm
from drl2o.problems.arrays import numeric
from drl2o.problems.base import Problem

FORMAT_VERSION = 1
MAX_STEPS = 10_000


@dataclass(frozen=True, eq=False, init=False)
class Schedule:
    """The parameters θ₁ … θ_K of `algorithm`, a row for each step, and what `learn` found of them.

    `values` has the rows, `constants` the class, and `report` the rest of the JSON, of which
    `certificate`, `guarantee`, `history` and `radii` are typed views.

    >>> schedule = drl2o.Schedule("fista", [[0.1, 0], [0.2, 0.5]])
    >>> schedule.algorithm.columns, schedule.values.shape, schedule.certificate
    (('step', 'momentum'), (2, 2), None)
    """

    algorithm: Algorithm
    values: np.ndarray  # [K, len(algorithm.columns)]
    constants: Mapping[str, float]  # the class, named as in the data
    preconditioner: Mapping[str, np.ndarray]  # the scaling and start in which the steps run
    report: Mapping[str, Any]  # the rest of the JSON, of which the properties are typed views

    def __init__(
        self,
        algorithm: str | Algorithm,
        values: Any,
        constants: Mapping[str, float] | None = None,
        report: Mapping[str, Any] | None = None,
        preconditioner: Mapping[str, Any] | None = None,
    ) -> None:
        algorithm = get_algorithm(algorithm)
        parts = {"algorithm": algorithm, "values": _checked(algorithm, values)}
        learned = {name: numeric(name, array) for name, array in (preconditioner or {}).items()}
        vars(self).update(
            parts, constants=constants or {}, report=report or {}, preconditioner=learned
        )

    @property
    def certificate(self) -> Certificate | None:
        """The bounds on the instances that it was learned from."""
        bounds = self.report.get("certificate")
        return bounds and Certificate.from_dict(
            {key: self.report[key] for key in ("loss", "metric", "norm") if key in self.report}
            | {**bounds, "constants": self.constants, "guarantee": self.guarantee}
        )

    @property
    def guarantee(self) -> Guarantee | None:
        """What new instances can expect, from those that `learn` kept back."""
        found = self.report.get("guarantee")
        return found and Guarantee(**found)

    @property
    def history(self) -> pd.DataFrame:
        """A row for each step of training: the `loss` and, where due, the `validation_loss`."""
        return pd.DataFrame(self.report.get("history"), dtype=float)

    @property
    def radii(self) -> pd.DataFrame:
        """A row for the best run at each ε, with the losses by which one was `selected`."""
        return pd.DataFrame(self.report.get("radii"))

    @property
    def tolerance(self) -> float | None:
        """The one that it was learned to, if it was not learned to a horizon."""
        return self.report.get("tolerance")

    @property
    def blocks(self) -> np.ndarray:
        """The steps as `solve` takes them, [blocks, steps in each, columns]. There may be none."""
        block = self.report.get("block", len(self.values))
        return self.values.reshape(-1, block, self.values.shape[1])[: self.report.get("blocks")]

    @property
    def seen(self) -> list[str]:
        """The fingerprints of the instances that it was learned from."""
        return self.report.get("seen", "").split()

    def without_blocks(self) -> Schedule:
        """What `solve` uses of it beside its steps."""
        report = {**self.report, "blocks": 0}
        return Schedule(self.algorithm, self.values, self.constants, report, self.preconditioner)

    def metric(self, problem: Problem) -> str:
        """The one that it was learned on, or else one that is zero only at a solution."""
        return self.report.get("metric") or problem.training_metric

    def save(self, path: str | Path) -> None:
        """Write the CSV `path` and its JSON. Neither is replaced until both are written."""
        path, text = Path(path), format_table(self.algorithm.columns, self.values)
        require_savable(path)
        if is_device(path):
            return write_text(path, text)
        record = {
            "format_version": FORMAT_VERSION,
            "algorithm": self.algorithm.name,
            "constants": dict(self.constants),
            **self.report,
            "values": self.values.tolist(),
        }
        if self.preconditioner:
            record["preconditioner"] = {k: v.tolist() for k, v in self.preconditioner.items()}
        # The JSON is claimed first and replaced last, so two writers cannot mix their files.
        with replacing(_own_record_path(path)) as beside, replacing(path) as table:
            table.write_text(text, encoding="utf-8")
            beside.write_text(to_json(record) + "\n", encoding="utf-8")

    @classmethod
    def load(
        cls,
        path: str | Path,
        algorithm: str | Algorithm | None = None,
        problem: Problem | type[Problem] | None = None,
    ) -> Self:
        """Read a CSV, and its JSON if there is one.

        Without `algorithm`, it is the one that the JSON names, or else the only built-in one
        that has these columns and solves `problem`.
        """
        path = Path(path)
        if not path.is_file():
            raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
        beside = record_path(path)
        record = _read_record(beside)
        choices = _choices(algorithm, record.get("algorithm"), problem)
        try:
            table = read_table(path, {name for choice in choices for name in choice.columns})
            chosen = _with_columns(choices, list(table))
            values = np.column_stack([numeric(name, table[name]) for name in chosen.columns])
            same = _has_values(record, values)
            if not same and (scratch_of(beside).exists() or _read_record(beside) != record):
                raise InputError(
                    f"it does not match {beside}, whose saving has not finished: try again, "
                    f"save it again, or delete that file and {scratch_of(beside).name}"
                )
            report = _report(record) if same and record.get("algorithm") == chosen.name else {}
            return cls(
                chosen, values, record.get("constants"), report, record.get("preconditioner")
            )
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def _checked(algorithm: Algorithm, given: Any) -> np.ndarray:
    values, parameters = numeric("schedule", given), algorithm.parameters
    values = values[:, None] if values.ndim == 1 else values
    if values.shape[1:] != (len(parameters),):
        raise InputError(f"the schedule has shape {values.shape}, not (K, {len(parameters)})")
    if not 1 <= len(values) <= MAX_STEPS:
        raise InputError(f"the schedule has {len(values)} steps, and the limit is 1 to {MAX_STEPS}")
    positive = np.array([parameter.positive for parameter in parameters])
    if (bad := (values < 0) | (positive & (values == 0))).any():
        row, column = np.argwhere(bad)[0]
        raise InputError(
            f"{parameters[column]} is {values[row, column]:g} in row {row + 1}: it must be "
            + ("positive, not negative or zero" if positive[column] else "non-negative")
        )
    return values


def require_savable(path: Path) -> None:
    """Raise if `save` would fail, or replace a JSON file that is not this schedule's."""
    require_writable(path)
    if is_device(path):
        return
    beside = _own_record_path(path)
    require_writable(beside)
    if beside.exists() and "format_version" not in _read_record(beside):
        raise InputError(f"{beside} would be overwritten, and it is not a schedule's record")
    if beside.exists() and not path.exists():
        for other in beside.parent.glob(glob.escape(beside.stem) + "*"):
            if other not in (path, beside) and _describes(beside, other):
                raise InputError(f"{beside} would be overwritten, and it belongs to {other}")


def record_path(path: str | Path) -> Path:
    """The JSON file to read with the schedule `path`; steps.txt may come with steps.json."""
    path = Path(path)
    own, short = _own_record_path(path), path.with_suffix(".json")
    return short if not own.exists() and _describes(short, path) else own


def _own_record_path(path: Path) -> Path:
    """steps.csv has steps.json, and eps0.1 has eps0.1.json. A link may use its target's."""
    if path.is_dir() or path.suffix.lower() == ".json":
        raise InputError(f"{path} cannot be a schedule: give the name of a .csv file")

    def beside(table: Path) -> Path:
        return table.with_name(re.sub(r"(?i)\.csv$", "", table.name) + ".json")

    return beside(path.resolve() if path.is_symlink() and not beside(path).exists() else path)


def _describes(beside: Path, table: Path) -> bool:
    """Whether `table` is the file that was saved with the record `beside`."""
    if not (table.is_file() and beside.is_file() and beside.stem in (table.stem, table.name)):
        return False
    try:
        with table.open(encoding="utf-8") as file:
            columns = read_table(table, file.readline(200).strip().split(","))
        return _has_values(_read_record(beside), np.column_stack([*columns.values()]))
    except OSError, ValueError:
        return False


def to_json(record: Mapping[str, Any]) -> str:
    """JSON has no Infinity, but Python and JavaScript read the number 1e999 as that."""
    return re.sub(r"Infinity(?=,?$)", "1e999", json.dumps(record, indent=2), flags=re.MULTILINE)


def _read_record(path: Path) -> dict[str, Any]:
    """The JSON's content; nothing if the file is absent or belongs to another program."""
    if not path.exists():
        return {}
    try:
        record = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is truncated or not JSON ({error})") from error
    if not isinstance(record, dict) or not isinstance(record.get("constants"), dict):
        return {}
    if record.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(f"{path} is not in format version {FORMAT_VERSION}")
    return record


def _has_values(record: dict[str, Any], values: np.ndarray) -> bool:
    """False once the CSV has been edited, when the record's certificate no longer holds."""
    saved = numeric("values", record.get("values", []))
    return saved.shape == values.shape and np.allclose(saved, values, rtol=1e-9, atol=0)


def _report(record: dict[str, Any]) -> dict[str, Any]:
    own = ("format_version", "algorithm", "constants", "values", "preconditioner")
    return {key: value for key, value in record.items() if key not in own}


def _choices(
    given: str | Algorithm | None, recorded: Any, problem: Problem | type[Problem] | None
) -> list[Algorithm]:
    if given is not None:
        return [get_algorithm(given)]
    built_in = plugins.names(algorithms.__name__, "ALGORITHM")
    if recorded is not None and recorded not in built_in:
        raise InputError(f"the schedule was learned for '{recorded}': give that algorithm's file")
    if recorded is not None:
        return [get_algorithm(recorded)]
    found = map(get_algorithm, built_in)
    return [choice for choice in found if problem is None or choice.form == problem.form]


def _with_columns(choices: list[Algorithm], columns: list[str]) -> Algorithm:
    matches = [choice for choice in choices if set(choice.columns) == set(columns)]
    if len(matches) > 1:
        names = " and ".join(choice.name for choice in matches)
        raise InputError(f"its columns fit {names}: name the algorithm, as with --algorithm")
    if not matches:
        needs = "; ".join(f"{choice.name} needs {','.join(choice.columns)}" for choice in choices)
        raise InputError(f"its columns are {','.join(columns)}, but {needs}")
    return matches[0]
