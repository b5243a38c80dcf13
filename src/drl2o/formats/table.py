"""A schedule's CSV, as programs and spreadsheets write it."""

import csv
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from drl2o.errors import InputError

MAX_BYTES = 2**20
SEPARATORS = ";\t,| "  # one column counts as split by the first, which keeps a decimal comma whole
COUNTERS = ("", "k", "iteration", "index", "unnamed: 0")  # names of a column that numbers the rows

Row = tuple[int, list[str]]  # a line's number and cells


def format_table(columns: Sequence[str], values: np.ndarray) -> str:
    rows = [columns, *(map(repr, row) for row in values.tolist())]
    return "".join(",".join(row) + "\n" for row in rows)


def read_table(path: Path, known: Collection[str]) -> dict[str, np.ndarray]:
    """The columns, by their names in lower case. The header is the first row of `known` names."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is past a schedule's limit of {MAX_BYTES} bytes")
    try:
        header, rows = _split(path.read_text(encoding="utf-8-sig").splitlines(), known)
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"save it as CSV in UTF-8 ({error})") from error
    if not rows:
        raise InputError("it has a header and no steps")
    header += [""] * (max(len(cells) for _, cells in rows) - len(header))
    has_commas = any(_is_decimal_comma(cell) for _, cells in rows for cell in cells)
    columns = {}
    for position, name in enumerate(header):
        cells = [(line, row[position] if position < len(row) else "") for line, row in rows]
        if not name and not any(cell for _, cell in cells):
            continue
        values = np.array([_number(line, name, cell, has_commas) for line, cell in cells])
        if name in columns:
            raise InputError(f"the column '{name}' appears twice")
        if name in known:
            columns[name] = values
        elif values[0] not in (0, 1) or (np.diff(values) != 1).any():
            label = f"column '{name}'" if name else f"column {position + 1} has no name, and"
            raise InputError(f"{label} does not count the rows in order from 0 or 1")
    return columns


def _split(lines: list[str], known: Collection[str]) -> tuple[list[str], list[Row]]:
    """The header, under any title, and the rows after it that are neither empty nor comments."""
    strays: list[str] = []
    for above, line in enumerate(lines, 1):
        for separator in SEPARATORS:
            header = _cells(line.lower().lstrip("# "), separator)
            if not any(name in known for name in header):
                continue
            if unknown := [name for name in header if name not in (*known, *COUNTERS)]:
                strays = unknown if separator != " " else strays
                continue
            rows = enumerate((_cells(row, separator) for row in lines[above:]), above + 1)
            return header, [(n, row) for n, row in rows if any(row) and row[0][:1] != "#"]
    cause = f"the column '{strays[0]}' is unknown" if strays else "no header row was found"
    raise InputError(f"{cause}: a schedule's columns are among {', '.join(sorted(known))}")


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _is_decimal_comma(cell: str) -> bool:
    """Whether the cell has a comma that cannot be separating thousands."""
    return "," in cell and not re.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", cell)


def _number(line: int, column: str, cell: str, decimal_commas: bool) -> float:
    where = f"line {line}, column '{column}'"
    if not cell:
        raise InputError(f"{where} is empty")
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        raise InputError(f"{where}: '{cell[:40]}' is not a number") from None
    if ("." if decimal_commas else ",") in cell:
        raise InputError(f"{where}: '{cell}' is ambiguous; write decimal points and no commas")
    return value
