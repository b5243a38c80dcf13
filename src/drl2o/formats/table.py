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
    """The `known` columns, in any letter case. The header is the first row that names one."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is past a schedule's limit of {MAX_BYTES} bytes")
    try:
        header, rows = _split(path.read_text(encoding="utf-8-sig").splitlines(), known)
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"save it as CSV in UTF-8 ({error})") from error
    if not rows:
        raise InputError("it has a header and no steps")
    header += [""] * (max(len(cells) for _, cells in rows) - len(header))
    table = [(line, cells + [""] * (len(header) - len(cells))) for line, cells in rows]
    for position, name in enumerate(header):
        if name not in known:
            _require_harmless(name, [cells[position] for _, cells in table], known)
        elif header.count(name) > 1:
            raise InputError(f"the column '{name}' appears twice")
    used = {name: header.index(name) for name in header if name in known}
    commas = any(_is_decimal_comma(cells[i]) for _, cells in table for i in used.values())
    return {
        name: np.array([_number(line, name, cells[i], commas) for line, cells in table])
        for name, i in used.items()
    }


def _split(lines: list[str], known: Collection[str]) -> tuple[list[str], list[Row]]:
    """The header, under any title, and the rows after it that are neither empty nor comments."""
    for above, line in enumerate(lines, 1):
        for separator in SEPARATORS:
            header = _cells(line.lower().lstrip("# "), separator)
            is_prose = separator == " " and not {*header} <= {*known, *COUNTERS}
            if is_prose or not any(name in known for name in header):
                continue
            # A comment has a space after its "#", unlike a spreadsheet's #DIV/0!.
            rest = [(n, row) for n, row in enumerate(lines[above:], above + 1) if row[:2] != "# "]
            # CSV writers mark an empty cell that is alone in its row with "".
            rows = [(n, _cells(row, separator), row == '""') for n, row in rest]
            return header, [(n, cells) for n, cells, marked in rows if marked or any(cells)]
    raise InputError(f"no header row was found: the columns are among {', '.join(sorted(known))}")


def _require_harmless(name: str, cells: list[str], known: Collection[str]) -> None:
    """Another column may hold remarks or count the rows. Other numbers may be a misspelt column."""
    if not any(cells) or not all(re.fullmatch(r"[-+.,\deE]*", cell) for cell in cells):
        return
    if name not in COUNTERS:
        raise InputError(f"the column '{name}' is unknown: give {', '.join(sorted(known))}")
    if not any(cells == [str(first + i) for i in range(len(cells))] for first in (0, 1)):
        label = f"the column '{name}'" if name else "a column has no name and"
        raise InputError(f"{label} does not count the rows in order from 0 or 1")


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
