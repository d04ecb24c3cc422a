"""Building data, against MOA, Weka, scikit-learn and the same model by hand.

    python -m benchmarks.generating [throughput|concepts|shapes]... [--moa moa.jar]

MOA's jar is inside the `capymoa` wheel, and Weka is Debian's package.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import datagen
from benchmarks.harness import SHARED, compare_commands
from datagen.attgens.element import TYPES

BUILD = (sys.executable, "-m", "datagen", "build")
THROUGHPUT = SHARED / "specs/throughput.xml"
WEKA = ("java", "-cp", "/usr/share/java/weka.jar")


def _create_moa_command(jar: Path, generator: str, row_count: int) -> list[object]:
    return [
        "java",
        "-cp",
        jar,
        "moa.DoTask",
        f"WriteStreamToARFFFile -s (generators.{generator}) -f out.arff -m {row_count}",
    ]


def _compare_builds(
    title: str, commands: dict[str, list[object]], directory: Path, round_count: int = 3
) -> None:
    compare_commands(
        title, commands, directory, round_count, lambda: [path.unlink() for path in directory.glob("out.*")]
    )


def _measure_seconds(function: Callable[[], object]) -> float:
    def measure_once() -> float:
        start_time = time.perf_counter()
        function()
        return time.perf_counter() - start_time

    return min(measure_once(), measure_once())


def benchmark_throughput(directory: Path, jar: Path | None) -> None:
    concept = '<concept type="tree" depth="5" classes="3"/></dataset>'
    (directory / "tree.xml").write_text(THROUGHPUT.read_text().replace("</dataset>", concept))
    commands: dict[str, list[object]] = {
        "datagen, ARFF": [*BUILD, THROUGHPUT, "-o", "out.arff"],
        "datagen, ARFF, with a depth-5 tree": [*BUILD, "tree.xml", "-o", "out.arff"],
        "datagen, CSV": [*BUILD, THROUGHPUT, "-o", "out.csv"],
        "datagen, Parquet": [*BUILD, THROUGHPUT, "-o", "out.parquet"],
        "datagen, sample()": [
            sys.executable,
            "-c",
            f"import datagen; datagen.load({str(THROUGHPUT)!r}).sample()",
        ],
        "NumPy and Polars by hand": [
            sys.executable,
            Path(__file__).with_name("numpy_baseline.py"),
            3_000_000,
            "out.arff",
        ],
    }
    if jar:
        commands["MOA RandomTreeGenerator"] = _create_moa_command(
            jar, "RandomTreeGenerator -c 3 -o 10 -u 10 -v 5", 3_000_000
        )
    _compare_builds("3 million rows of 21 columns", commands, directory)
    startup_commands: dict[str, list[object]] = {
        "importing the libraries": [sys.executable, "-c", "import numpy, scipy.special, lxml.etree, polars"],
        "datagen, 1,000 rows": [*BUILD, THROUGHPUT, "--rows", 1000, "-o", "out.arff"],
    }
    _compare_builds("Start-up", startup_commands, directory, round_count=9)
    (directory / "wide.xml").write_text(
        THROUGHPUT.read_text().replace('count="10"', 'count="2500"').replace('count="6"', 'count="2495"')
    )
    wide_commands = {"datagen, ARFF": [*BUILD, "wide.xml", "--rows", 12_600, "-o", "out.arff"]}
    _compare_builds("The same number of cells in 5,000 columns", wide_commands, directory, round_count=1)


def benchmark_concepts(directory: Path, jar: Path | None) -> None:
    row_count = 500_000
    uniform = '<attgen attname="x" count="20" type="uniform"/>'
    binary = '<attgen attname="x" count="20" type="fixedprob" values="false;true"/>'
    weka_command = [
        *WEKA,
        "weka.datagenerators.classifiers.classification.RDG1",
        "-a",
        20,
        "-n",
        row_count,
        "-o",
        "out.arff",
    ]
    peers: dict[str, tuple[str, str, list[object] | None]] = {
        "tree": (
            uniform,
            "MOA RandomTree",
            jar and _create_moa_command(jar, "RandomTreeGenerator -o 0 -u 20", row_count),
        ),
        "linear": (
            uniform,
            "MOA Hyperplane",
            jar and _create_moa_command(jar, "HyperplaneGenerator -a 20", row_count),
        ),
        "rbf": (
            uniform,
            "MOA RandomRBF",
            jar and _create_moa_command(jar, "RandomRBFGenerator -a 20 -n 10", row_count),
        ),
        "rules": (binary, "Weka RDG1", weka_command),
    }
    for kind, (inputs, name, peer) in peers.items():
        (directory / "a.xml").write_text(
            f'<dataset rows="{row_count}">{inputs}<concept type="{kind}"/></dataset>'
        )
        datagen_commands: dict[str, list[object]] = {"datagen": [*BUILD, "a.xml", "-o", "out.arff"]}
        _compare_builds(
            f"{kind}: {row_count:,} rows of 20 inputs to ARFF",
            datagen_commands | ({name: peer} if peer else {}),
            directory,
            round_count=1,
        )
    from sklearn.datasets import make_classification

    peer_seconds = _measure_seconds(
        partial(make_classification, row_count, 20, n_informative=20, n_redundant=0)
    )
    print(f"\nIn memory, 20 normal inputs; make_classification takes {peer_seconds:.2f} s")
    for kind in ("tree", "rules", "linear", "neural", "rbf", "parity", "combi", 'formula" expr="x1 * x2 > 0'):
        concept = f'<concept type="{kind}" balance=".6;.4" bayeserror=".2"/>'
        text = f'<dataset rows="{row_count}">{uniform.replace("uniform", "normal")}{concept}</dataset>'
        sample_seconds = _measure_seconds(lambda text=text: datagen.load(text).sample())
        truth_seconds = _measure_seconds(lambda text=text: datagen.load(text).truth)
        print(
            f"  {kind[:7]:8} load and sample {peer_seconds / sample_seconds:4.1f}x as "
            f"fast; calibration and truth {truth_seconds:.3f} s"
        )


def benchmark_shapes(directory: Path, jar: Path | None) -> None:
    """Print the sampling time per value of each attgen type."""
    cases = {name: kind.example for name, kind in TYPES.items()}
    for name, kind in TYPES.items():
        if (field_name := kind.fields[0].name) not in (
            "values",
            "value",
            "expr",
            "parent",
            "quantiles",
            "dist",
        ):
            cases[f"{name}, per row"] = kind.example.replace(f'{field_name}="', f'{field_name}="(x > 0) + ')
    cases["scipy, per row"] = TYPES["scipy"].example.replace('args="', 'args="(x > 0) + ')
    cases["truncated, rounded normal"] = '<attgen type="normal" mean="x" min="-1" max="3" decimals="1"/>'
    cases["20 nested mixtures"] = '<attgen type="combi"><attgen type="normal"/>' * 20 + "</attgen>" * 20
    for name, child in {
        "fixedprob": 'type="fixedprob" values="a;b;c" weights="1;2;${j}"',
        "normal": 'type="normal" mean="${j}"',
        "gamma": 'type="gamma" shape="${j}"',
        "per-row normal": 'type="normal" mean="${j} * x"',
    }.items():
        branches = f'<repeat count="1000" as="j"><attgen {child}/></repeat>'
        parent = '<attgen attname="p" type="fixedprob" cardinality="1000" hidden="true"/>'
        cases[f"1,000 {name} branches"] = f'{parent}<attgen type="transition" parent="p">{branches}</attgen>'
    row_count = 300_000
    print("\nNanoseconds per value on one core, parents included")
    for name, element in cases.items():
        spec = datagen.load(
            f'<dataset rows="{row_count}"><attgen attname="x" type="normal" hidden="true"/>'
            f"{element}</dataset>"
        )
        print(f"  {name:32} {_measure_seconds(partial(spec.sample_table, jobs=1)) / row_count * 1e9:7.0f}")


if __name__ == "__main__":
    parts = {"throughput": benchmark_throughput, "concepts": benchmark_concepts, "shapes": benchmark_shapes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--moa", type=lambda path: Path(path).resolve())
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name in arguments.parts or parts:
            parts[name](Path(temporary_directory), arguments.moa)
