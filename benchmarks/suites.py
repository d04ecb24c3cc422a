"""Suites against a script of `make_classification` and liac-arff, each on all cores."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import compare_commands

SUITE = """<suite name="bench" replicates="{replicates}">
  <param name="flip" values="0;.05;.1;.2"/>
  <param name="relevant" values="5;10"/>
  <dataset rows="{rows}" tolerance="{tolerance}">
    <attgen attname="x" count="20" type="normal"/>
    {label}
    <noise attributes="class" rate="${{flip}}"/>
  </dataset>
</suite>"""
LABELS = {
    "a calibrated concept": '<concept attname="class" type="linear" relevant="${relevant}" classes="2" '
    'balance=".7;.3" bayeserror=".1"/>',
    # Nothing to calibrate and no truth: this measures the fixed cost per dataset.
    "no target": '<attgen attname="class" type="fixedprob" values="a;b" weights="${relevant};3"/>',
}
CASES = [
    (128, 10_000, "a calibrated concept", 0.01),
    (1024, 200, "a calibrated concept", 0.04),
    (10_000, 200, "no target", 0.01),
]

PEER = """
import itertools, os, sys
from multiprocessing import Pool
import arff
from sklearn.datasets import make_classification

rows, replicates = map(int, sys.argv[1:])

def build(cell):
    flip, relevant, replicate = cell
    x, y = make_classification(
        rows, 20, n_informative=relevant, n_redundant=0, weights=[0.7], flip_y=flip, random_state=replicate
    )
    attributes = [(f"x{at}", "NUMERIC") for at in range(20)] + [("class", ["0", "1"])]
    data = [[*row, str(label)] for row, label in zip(x.tolist(), y.tolist())]
    with open(f"out/{flip}-{relevant}-{replicate}.arff", "w") as file:
        arff.dump({"relation": "bench", "attributes": attributes, "data": data}, file)

if __name__ == "__main__":
    os.makedirs("out")
    with Pool(len(os.sched_getaffinity(0))) as pool:
        pool.map(build, itertools.product([0, 0.05, 0.1, 0.2], [5, 10], range(replicates)))
"""


def benchmark_suite(
    directory: Path, dataset_count: int, row_count: int, label: str, tolerance: float
) -> None:
    (directory / "bench.xml").write_text(
        SUITE.format(replicates=dataset_count // 8, rows=row_count, label=LABELS[label], tolerance=tolerance)
    )
    (directory / "peer.py").write_text(PEER)
    datagen = [sys.executable, "-m", "datagen"]
    build = [*datagen, "build", "bench.xml", "-o", "out"]
    compare_commands(
        f"{dataset_count:,} datasets of {row_count:,} rows by 20 attributes with {label}, "
        f"tolerance={tolerance}, to ARFF",
        {
            "make_classification, liac-arff": [sys.executable, "peer.py", row_count, dataset_count // 8],
            "datagen": build,
        },
        directory,
        round_count=1,
        before_each=lambda: shutil.rmtree(directory / "out", ignore_errors=True),
    )
    compare_commands("Then", {"a second build": build}, directory)
    if dataset_count < 1000:
        compare_commands("Then", {"verify": [*datagen, "verify", "out"]}, directory, round_count=1)


if __name__ == "__main__":
    for case_index in map(int, sys.argv[1:] or range(len(CASES))):
        with TemporaryDirectory() as temporary_directory:
            benchmark_suite(Path(temporary_directory), *CASES[case_index])
