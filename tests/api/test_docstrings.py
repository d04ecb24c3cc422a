import doctest
import inspect
import re
from importlib import import_module

import pytest

import datagen

MODULE_NAMES = ["checking", "describing", "examples", "oracle", "spec", "specs"]
FUNCTIONS = [
    *(datagen.build, datagen.check, datagen.describe, datagen.examples, datagen.expand, datagen.export),
    *(datagen.load, datagen.db.export, datagen.db.import_, datagen.db.query, datagen.db.serve),
]


@pytest.mark.parametrize("module_name", [*MODULE_NAMES, pytest.param("suite", marks=pytest.mark.slow)])
def test_docstring_examples_run(module_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    datagen.examples()
    result = doctest.testmod(import_module(f"datagen.api.{module_name}"), globs={"datagen": datagen})
    assert result.attempted > 0
    assert result.failed == 0


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_docstring_lists_every_parameter(function):
    entries = re.findall(r"^(\w+(?:, \w+)*)(?: : .*)?\n    ", inspect.getdoc(function), re.MULTILINE)
    documented_names = {name for entry in entries for name in entry.split(", ")}
    assert inspect.signature(function).parameters.keys() - documented_names <= {"options"}
