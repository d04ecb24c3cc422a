"""Properties that every command and its Python function must have."""

import inspect
import json
import keyword
import re
import sys
import tomllib
from functools import reduce
from pathlib import Path

import pytest
import typer

import datagen
from datagen.builder.options import BuildOptions
from datagen.cli.app import create_application
from datagen.coverage import Coverage

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/reference/commands.md").read_text("utf-8")
# The page's table of options whose Python name differs.
PYTHON_NAME_BY_OPTION = {
    option: name
    for options, name in re.findall(r"^\| (`--.*?) \| `(\w+)", PAGE, re.MULTILINE)
    for option in re.findall(r"--[\w-]+", options)
}
OPTION_NAMES = {
    "build": "output format rows seed sample set truth shard prune force jobs scheduler",
    "check": "seed set jobs json",
    "cover": "against no-reference feature map fill vary output min-coverage min-converse max-auc "
    "min-evenness seed set target no-target task nominal decimal encoding header ignore "
    "keep force jobs json",
    "describe": "group feature summary target no-target task nominal decimal encoding header ignore "
    "keep jobs json",
    "examples": "output force",
    "expand": "output seed set force",
    "export": "output seed set force",
    "fit": "output target no-target task nominal decimal encoding ignore keep header force",
    "recommend": "target no-target db experiment time-weight task nominal decimal encoding header "
    "ignore keep json",
    "report": "output figures figure-format attribute seed set target no-target task nominal decimal "
    "encoding header ignore keep against measure where experiment db jobs force",
    "run": "seed set retry queue watch db jobs scheduler json",
    "search": "budget method need ensemble cold holdout seed db target task nominal decimal encoding "
    "header ignore keep json",
    "schema": "output force plugin",
    "verify": "rebuild shard jobs json",
    "db status": "db json",
    "db tables": "db json",
    "db query": "experiment db json",
    "db export": "output format measure experiment force db",
    "db import": "db",
    "db describe": "group experiment jobs db",
    "db serve": "host port db",
    "study effect": "measure where by baseline alpha higher-is-better experiment db json",
    "study compare": "measure where pairs alpha higher-is-better experiment db json",
    "study regress": "measure where alpha higher-is-better experiment db json",
    "study mine": "model properties depth margin metafeatures measure where alpha higher-is-better "
    "experiment db json",
    "study diagnose": "where experiment db json",
    "study curves": "points rows example-cost error-cost cpu-cost cases where experiment db json",
    "study profile": "where experiment db json",
}
EXPERIMENT = """<experiment name="e"><param name="k" value="1"/><data spec="specs/first.xml"/>
<algorithm name="stump"/><algorithm name="knn"><param name="n_neighbors" values="${k};9"/></algorithm>
<evaluation folds="2"/></experiment>"""


def collect_leaf_commands(command, words=()):
    if not hasattr(command, "commands"):
        return {" ".join(words): command}
    return {
        name: leaf
        for word, subcommand in command.commands.items()
        for name, leaf in collect_leaf_commands(subcommand, (*words, word)).items()
    }


COMMANDS = collect_leaf_commands(typer.main.get_command(create_application()))


def get_options(name):
    return {
        parameter.opts[0]: parameter
        for parameter in COMMANDS[name].params
        if parameter.opts[0].startswith("--")
    }


@pytest.mark.parametrize("name", COMMANDS)
def test_python_has_the_command_and_its_options(name):
    words = name.split()
    function = reduce(getattr, [word + "_" * keyword.iskeyword(word) for word in words], datagen)
    available = {*inspect.signature(function).parameters, "json", "load_plugin"}
    if name == "build":
        available |= {*inspect.signature(BuildOptions).parameters}
    if words[0] == "study":
        available |= {"plot", "axis", *inspect.signature(datagen.plot).parameters, "format"}
    if name == "cover":
        available |= {*vars(Coverage), *inspect.signature(Coverage.fill).parameters}
        available |= {*inspect.signature(Coverage.save_map).parameters}
    expected = {
        PYTHON_NAME_BY_OPTION.get(option, option[2:].replace("-", "_")) for option in get_options(name)
    }
    assert expected - available == set()
    assert function.__doc__
    assert all(f"`{word}`" in PAGE for word in words)


@pytest.mark.parametrize("name", COMMANDS)
def test_related_options_occur_together(name, cli):
    command_options = get_options(name)
    assert "--set" not in command_options or "--seed" in command_options
    assert "--target" not in command_options or {"--task", "--nominal", "--decimal"} <= command_options.keys()
    assert "--where" not in command_options or {"--experiment", "--db"} <= command_options.keys()
    for long, short in (("--output", "-o"), ("--jobs", "-j")):
        assert long not in command_options or short in command_options[long].opts
    assert all(
        option.help.endswith(".") and (option.is_flag or option.metavar)
        for option in command_options.values()
    )


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_the_usage_and_no_python_types(name, cli):
    help_text = cli(*name.split(), "-h").out
    assert help_text.startswith(f"Usage: datagen {name}")
    assert not re.search(r"<(list|path|str)", help_text)


@pytest.mark.parametrize("name", COMMANDS)
def test_option_names_are_unchanged(name):
    # Typer derives an option from its parameter's name, so renaming a parameter can change the option.
    assert set(OPTION_NAMES[name].split()) <= {option.removeprefix("--") for option in get_options(name)}


def test_the_version(cli):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert cli("--version").out == f"datagen {project['version']}\n"


@pytest.mark.parametrize(
    ("extra", "module", "arguments"),
    [
        ("cluster", "distributed", ("build", ROOT / "specs/first.xml", "--scheduler", "")),
        ("postgres", "psycopg", ("db", "status", "--db", "postgresql:///none")),
        ("serve", "uvicorn", ("db", "serve")),
    ],
)
def test_a_missing_extra_names_its_requirement(cli, monkeypatch, extra, module, arguments):
    monkeypatch.setitem(sys.modules, module, None)
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    (requirement,) = extras[extra]
    result = cli(*arguments)
    assert result.status == 2
    assert result.err.endswith(f'pip install "{requirement.partition(">")[0]}"\n')


def test_examples_are_copied_and_edits_are_kept(cli):
    assert cli("examples").out == cli("examples").out == "specs\n"
    assert Path("specs/classic/led7.xml").read_bytes() == (ROOT / "specs/classic/led7.xml").read_bytes()
    Path("specs/first.xml").write_text("mine")
    result = cli("examples")
    assert result.status == 2
    assert "first.xml" in result.err
    assert Path("specs/first.xml").read_text() == "mine"


@pytest.mark.slow
def test_check_takes_every_kind_of_spec(cli):
    datagen.examples()
    Path("e.xml").write_text(EXPERIMENT)
    files = ["specs/shifted.xml", "specs/noisy-labels.xml", "e.xml"]
    dataset, suite, experiment = results = list(json.loads(cli("check", *files, "--json").out).values())
    assert results == [json.loads(json.dumps(datagen.check(file).to_dict())) for file in files]
    assert dataset["truth"]["bayes_error"] == datagen.load(files[0]).truth.bayes_error
    assert suite["datasets"] == len(datagen.load(files[1]))
    assert experiment["algorithms"] == {"stump": 1, "knn": 2}
    assert "2 runs on 1 dataset, seed 4" in cli("check", "e.xml", "--set", "k=9", "--seed", 4).out
    assert not Path("generated").exists()


def test_a_spec_of_another_kind_names_its_command(cli):
    datagen.examples()
    assert "`datagen run`" in cli("build", "specs/pruning.xml").err
    assert "`datagen build`" in cli("run", "specs/first.xml").err


def test_build_into_a_new_directory_and_verify(cli):
    built = cli("build", ROOT / "specs/first.xml", "-o", "new/", "--rows", "1e2")
    assert built.out == "new/first.arff\n"
    assert len(datagen.read("new/first.arff")) == 100
    assert json.loads(cli("verify", "new", "--json").out)["ok"]
    table = datagen.describe("new", features="rows")
    assert table.to_dict("index") == {"new/first.arff": {"rows": 100}}
    Path("new/first.arff").write_text("changed")
    result = cli("verify", "new", "--json")
    assert result.status == 1
    assert json.loads(result.out)["faults"][0]["file"] == "new/first.arff"


def test_expand_does_not_replace_data(cli):
    Path("a.csv").write_text("data")
    assert cli("expand", ROOT / "specs/first.xml", "-o", "a.csv").status == 2
    assert Path("a.csv").read_text() == "data"


@pytest.mark.slow
def test_run_query_export_import_and_report(cli):
    datagen.examples()
    Path("e.xml").write_text(EXPERIMENT)
    summary = json.loads(cli("run", "e.xml", "--seed", 7, "--json", "-j", 1).out)
    assert summary["runs"] == 3
    assert summary["done"] == 3
    assert summary["run_now"] == 3
    assert datagen.db.query("SELECT DISTINCT seed FROM results")["seed"].tolist() == [7]
    assert datagen.db.status().to_dict("records") == json.loads(cli("db", "status", "--json").out)
    assert "`datagen db tables`" in cli("db", "query", "SELECT none FROM results").err
    assert datagen.db.tables()["results"] == list(datagen.db.query("SELECT * FROM results"))
    assert len(datagen.read(datagen.db.export("all.csv"))) == 3
    assert datagen.db.import_("generated/experiments.db", "copy.db") == 3
    assert cli("report", "--db", "copy.db").out == "generated/copy.html\n"


def test_a_cell_of_a_suite_is_a_spec(cli):
    cell = datagen.load(ROOT / "specs/noisy-labels.xml")[0]
    assert datagen.read(datagen.build(cell, "cell.parquet")).equals(cell.sample())
    assert datagen.check(cell).to_dict()["name"] == cell.name
    with pytest.raises(datagen.DatagenError, match="on a dataset spec does not take measure"):
        datagen.report(cell, measure="auc")
    with pytest.raises(datagen.DatagenError, match=r"expected one spec.*not list"):
        datagen.check([cell])
