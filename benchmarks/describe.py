"""Meta-features against pymfe, and reading ARFF against liac-arff.

    python -m benchmarks.describe [natural|read|sparse|large]... [--pymfe PYTHON] [--every N]

`--pymfe` is an interpreter that has pymfe, if this one does not.
"""

import argparse
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import SHARED, compare_commands
from datagen.formats.reading import read_table

PYMFE = """
import sys, warnings, numpy as np
from pymfe.mfe import MFE
warnings.simplefilter("ignore")
for path in sys.argv[1:]:
    data = np.load(path)
    fitted = MFE(random_state=0).fit(data["x"], data["y"], cat_cols=data["nominal"].tolist())
    fitted.extract(suppress_warnings=True)
"""
DESCRIBE_COMMAND = [sys.executable, "-m", "datagen", "describe"]


def write_arff(path: Path, row_count: int, numeric_count: int, nominal_count: int) -> None:
    """Four-decimal numbers and five-label attributes, 1% of each missing."""
    rng, labels = np.random.default_rng(0), ["red", "green", "blue", "black", "white"]
    columns = [pl.Series(f"x{i}", rng.normal(size=row_count).round(4)) for i in range(numeric_count)]
    columns += [
        pl.Series(f"c{i}", labels).gather(rng.integers(0, 5, row_count)) for i in range(nominal_count)
    ]
    kinds = ["numeric"] * numeric_count + ["{" + ",".join(labels) + "}"] * nominal_count
    header = "".join(f"@attribute {c.name} {kind}\n" for c, kind in zip(columns, kinds, strict=True))
    frame = pl.DataFrame([column.set(pl.Series(rng.random(row_count) < 0.01), None) for column in columns])
    with path.open("wb") as file:
        file.write(f"@relation benchmark\n{header}@data\n".encode())
        file.flush()
        frame.write_csv(file, include_header=False, null_value="?")


def write_pymfe_input(path: Path, directory: Path) -> Path:
    """Write imputed arrays, untimed, because pymfe reads no files and accepts no missing values."""
    *inputs, target = read_table(path).columns
    x = np.nan_to_num(np.column_stack([column.values for column in inputs]).astype(float))
    nominal = np.flatnonzero([column.labels is not None for column in inputs])
    np.savez(directory / f"{path.stem}.npz", x=x, y=target.values, nominal=nominal)
    return directory / f"{path.stem}.npz"


def benchmark_natural(directory: Path, options: argparse.Namespace) -> None:
    data = SHARED / "data/natural"
    files = sorted(data.glob("*.arff"))[options.every - 1 :: options.every]
    for title, paths in (("iris", [data / "iris.arff"]), (f"{len(files)} real datasets", files)):
        commands = {
            "datagen describe --jobs 1": [*DESCRIBE_COMMAND, *paths, "--jobs", 1],
            "datagen describe": [*DESCRIBE_COMMAND, *paths],
            "pymfe": [options.pymfe, "-c", PYMFE, *(write_pymfe_input(path, directory) for path in paths)],
        }
        compare_commands(f"Default groups of {title}, with start-up", commands, directory, round_count=1)


def benchmark_read(directory: Path, options: argparse.Namespace) -> None:
    write_arff(directory / "tall.arff", 2_000_000, 15, 5)
    commands = {
        "datagen.read": [sys.executable, "-c", "import datagen; datagen.read('tall.arff')"],
        "liac-arff": [sys.executable, "-c", "import arff; arff.load(open('tall.arff'))"],
    }
    compare_commands(
        "Reading 2,000,000 rows by 20 columns, with start-up", commands, directory, round_count=1
    )


def benchmark_sparse(directory: Path, options: argparse.Namespace) -> None:
    rng, column_count = np.random.default_rng(0), 1_000
    with (directory / "sparse.arff").open("w") as file:
        file.write("@relation benchmark\n")
        file.writelines(f"@attribute x{i} {'numeric' if i % 2 else '{0,1}'}\n" for i in range(column_count))
        file.write("@data\n")
        for _ in range(60_000):
            columns = np.flatnonzero(rng.random(column_count) < 0.08).tolist()
            cells = zip(columns, rng.random(len(columns)).round(4).tolist(), strict=True)
            file.write("{" + ",".join(f"{i} {value if i % 2 else 1}" for i, value in cells) + "}\n")
    commands = {
        "datagen.read": [sys.executable, "-c", "import datagen; datagen.read('sparse.arff')"],
        "liac-arff": [sys.executable, "-c", "import arff; arff.load(open('sparse.arff'))"],
    }
    compare_commands(
        "Reading 60,000 sparse rows by 1,000 columns, with start-up", commands, directory, round_count=1
    )


def benchmark_large(directory: Path, options: argparse.Namespace) -> None:
    # In a process of its own, since a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(write_arff, directory / "large.arff", 1_000_000, 99, 1).result()
    commands = {
        "datagen describe --group simple": [*DESCRIBE_COMMAND, "large.arff", "--group", "simple"],
        "datagen describe": [*DESCRIBE_COMMAND, "large.arff"],
        "datagen describe --group all": [*DESCRIBE_COMMAND, "large.arff", "--group", "all"],
    }
    compare_commands(
        "1,000,000 rows by 100 columns; the table is 756 MiB", commands, directory, round_count=1
    )


if __name__ == "__main__":
    parts = {
        "large": benchmark_large,
        "natural": benchmark_natural,
        "read": benchmark_read,
        "sparse": benchmark_sparse,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--pymfe", default=sys.executable)
    parser.add_argument("--every", type=int, default=4, help="use every Nth real dataset")
    arguments = parser.parse_args()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as temporary_directory:
            parts[name](Path(temporary_directory), arguments)
