"""Other programs read every cell of the written files exactly."""

import csv
import gzip
import random
import shutil
import subprocess
from pathlib import Path

import arff
import numpy as np
import pandas as pd
import polars as pl
import pytest

import datagen
from datagen.errors import DatagenError
from datagen.formats.writing import resolve_file_type
from datagen.formats.writing.csv import is_formula
from datagen.formats.writing.writer import ByteStream
from datagen.table import Column, Table
from tests.specs import load_dataset

WEKA = Path("/usr/share/java/weka.jar")
NUMBERS = np.array([1e-9, -1.5e-300, 1e22, 0.1 + 0.2, 0, np.nan, 123456789.125, 5e-324])
INTEGERS = np.array([0, -3, 1e15, 2.0**60, 1e30, np.nan, 7, 8])
LABELS = [
    "?",
    "",
    " ",
    "a b",
    "a,b",
    "%",
    "{x}",
    "it's",
    '"q"',
    "\\",
    "\n",
    "\r",
    "\t",
    "é名",
    "01",
    "None",
    "\\047",
]
NAMES = ["a b", "it's so", 'say "x" now', "é", "%p", "{n}", "a,b", "?", "@data", "class"]


def create_edge_case_table(seed, row_count=8):
    rng = random.Random(seed)
    columns = [
        Column("x", np.resize(NUMBERS, row_count)),
        Column("n", np.resize(INTEGERS, row_count), is_integer=True),
    ]
    for name in rng.sample(NAMES, 4):
        labels = {*rng.sample(LABELS, 3), "".join(rng.choices("ab '\"\\,%{}?\t", k=4))}
        codes = np.array(rng.choices(range(-1, len(labels)), k=row_count), np.int8)
        columns.append(Column(name, codes, tuple(sorted(labels))))
    rng.shuffle(columns)
    return Table(tuple(columns), "a name")


def write_table(table, path):
    writer = resolve_file_type(path).create_writer(table, table.row_count)
    with path.open("wb") as file:
        writer.write([writer.encode(table)], file.write)


def get_cells(table):
    frame = table.to_pandas().astype(object)
    return frame.where(frame.notna(), None).to_numpy().tolist()


@pytest.fixture(scope="module")
def arff_files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("arff")
    # In the long tables, adjacent nominal columns are merged into one field.
    tables = {
        directory / f"{seed}.arff": create_edge_case_table(seed, 8 if seed > 1 else 8000)
        for seed in range(200)
    }
    for path, table in tables.items():
        write_table(table, path)
    return tables


@pytest.mark.slow
def test_liac_arff_reads_every_cell(arff_files):
    for path, table in arff_files.items():
        actual = arff.loads(path.read_text("utf-8"))
        assert actual["attributes"] == [
            (column.name, list(column.labels or ()) or "NUMERIC") for column in table.columns
        ]
        assert actual["data"] == get_cells(table)


@pytest.mark.slow
@pytest.mark.skipif(not (WEKA.exists() and shutil.which("javac")), reason="needs Debian's weka and a JDK")
def test_weka_reads_every_cell(arff_files):
    command = ["java", "-cp", WEKA, Path(__file__).with_name("WekaCells.java"), *arff_files]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    for line, table in zip(lines, arff_files.values(), strict=True):
        actual = [
            None if token == "?" else bytes.fromhex(token[1:]).decode() if token[0] == "x" else float(token)
            for token in line.split()
        ]
        assert actual == [column.name for column in table.columns] + [
            cell for row in get_cells(table) for cell in row
        ]


@pytest.mark.parametrize("name", ["", "a\\b", "a\nb", "'a", 'a"', "a'b\"c"])
def test_a_name_with_no_portable_quoting_is_refused(tmp_path, name):
    with pytest.raises(DatagenError, match="no portable ARFF quoting"):
        write_table(Table((Column(name, NUMBERS),)), tmp_path / "a.arff")


@pytest.mark.parametrize("seed", range(20))
def test_csv_and_parquet_hold_every_cell(tmp_path, seed):
    table = create_edge_case_table(seed)
    table = Table(tuple(column for column in table.columns if column.name != "@data"))
    write_table(table, tmp_path / "a.csv.gz")
    with gzip.open(tmp_path / "a.csv.gz", "rt", encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == [column.name for column in table.columns]
    for row, expected in zip(rows, get_cells(table), strict=True):
        actual = [
            float(text) if isinstance(cell, float) else text for text, cell in zip(row, expected, strict=True)
        ]
        assert actual == ["" if cell is None else cell for cell in expected]
    write_table(table, tmp_path / "a.parquet")
    frame = pd.read_parquet(tmp_path / "a.parquet").astype(object)
    assert frame.where(frame.notna(), None).to_numpy().tolist() == get_cells(table)


def test_csv_refuses_formulas(tmp_path):
    assert all(map(is_formula, ["=A1", "@SUM(1)", "+A1", "-2+3", "\t=1"]))
    assert not any(map(is_formula, ["-1", "+", ">=50K", "-", "+1.5e3", "a=b", "="]))
    spec = load_dataset('<attgen type="fixedprob" values="=A1;b"/>')
    with pytest.raises(DatagenError, match=r"<text>:2: .*=A1.*ARFF or Parquet"):
        spec.build(tmp_path / "a.csv")
    assert not list(tmp_path.iterdir())


def test_integers_and_rounded_numbers_have_no_extra_digits(tmp_path):
    spec = load_dataset(
        '<attgen type="poisson" mean="3"/>', '<attgen type="normal" stddev=".01" decimals="2"/>'
    )
    frame = pd.read_csv(spec.build(tmp_path / "a.csv"), dtype=str)
    assert frame.att1.str.fullmatch(r"\d+").all()
    assert frame.att2.str.fullmatch(r"0\.0|-?0\.0[1-9]").all()


@pytest.mark.parametrize("kind", ['type="normal"', 'type="fixedprob" values="a;b"'])
def test_a_missing_cell_of_a_single_column_keeps_its_row(tmp_path, kind):
    spec = load_dataset(f"<attgen {kind}/>", '<missing attributes="att1" rate=".5"/>')
    path = spec.build(tmp_path / "a.csv")
    assert pd.read_csv(path).isna().equals(spec.sample().isna())
    assert datagen.read(path).equals(spec.sample())


def test_polars_never_drops_a_block_whose_write_was_interrupted():
    def raise_exit(data):
        raise SystemExit

    with pytest.raises((OSError, SystemExit)):
        pl.DataFrame({"x": [1]}).write_csv(ByteStream(raise_exit), include_header=False)
