"""The manual's commands print what it shows, and its reference is whole."""

import ast
import doctest
import inspect
import itertools
import re
import shlex
import shutil
from pathlib import Path

import pytest

import drl2o
from drl2o.cli import main

ROOT = Path(__file__).parents[2]
NUMBER = r"\d+(?:\.\d+)?"
# Rounding in training decides whether this count is a few percent, or zero and not printed.
UNDONE = r"the guard undid a learned block in \d+\n"


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)


def follow(page, capsys):
    """The words must be the same. Rounding moves the counts a little between machines."""
    commands = "".join(blocks(page, "console")).split("$ ")[1:]
    assert commands
    for command, _, page_text in (text.partition("\n") for text in commands):
        main(shlex.split(command)[1:])
        printed, shown = (re.sub(UNDONE, "", text) for text in (capsys.readouterr().out, page_text))
        assert re.sub(NUMBER, "", printed).split() == re.sub(NUMBER, "", shown).split()
        found, expected = ([*map(float, re.findall(NUMBER, text))] for text in (printed, shown))
        assert found == pytest.approx(expected, rel=0.25)


def test_the_readme(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (example,) = blocks("README.md", "python")
    exec(example, {})
    follow("README.md", capsys)


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    for file in (ROOT / "workflow/families").glob("dispatch-*.npz"):
        shutil.copy(file, tmp_path)
    monkeypatch.chdir(tmp_path)
    follow("docs/tutorial.md", capsys)
    (session,) = blocks("docs/tutorial.md", "pycon")
    result = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(session, {}, "", "", 0)
    )
    assert result.attempted and not result.failed


def test_the_reference_has_every_public_name_and_every_field_of_a_recipe():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^::: drl2o\.(\w+)$", page, re.M)) == set(drl2o.__all__)
    (recipe,) = ast.parse(inspect.getsource(drl2o.Recipe)).body
    explained = {
        field.target.id
        for field, after in itertools.pairwise(recipe.body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }
    assert explained == set(drl2o.Recipe.model_fields)
