"""Networks and copulas: `alarm` to CSV against pyAgrum and pgmpy, and the time that expanding takes."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import datagen
from benchmarks.harness import SHARED, compare_commands

ALARM = SHARED / "data/networks/alarm.bif"
DATAGEN = (sys.executable, "-m", "datagen")
PYAGRUM = """
import sys, pyagrum
network = pyagrum.loadBN(sys.argv[1])
generator = pyagrum.BNDatabaseGenerator(network)
generator.drawSamples(int(sys.argv[2]))
generator.toCSV("out.csv")
"""
PGMPY = """
import sys
from pgmpy.readwrite import BIFReader
from pgmpy.sampling import BayesianModelSampling
sampler = BayesianModelSampling(BIFReader(sys.argv[1]).get_model())
sampler.forward_sample(int(sys.argv[2]), show_progress=False).to_csv("out.csv", index=False)
"""
MEMBERS = {
    "gamma": 'type="gamma" shape="${uniform(.5, 9)}" scale="1"/>',
    "beta": 'type="beta" alpha="${uniform(.5, 9)}" beta="${uniform(.5, 9)}"/>',
    "Poisson": 'type="poisson" mean="${uniform(.5, 9)}"/>',
    "nominal": 'type="fixedprob" cardinality="4" probabilities="${dirichlet(4, 9)}"/>',
    "zero-inflated": 'type="combi"><attgen type="constant" value="0" weight="${uniform(.1, 2)}"/>'
    '<attgen type="gamma" shape="${uniform(.5, 9)}" scale="1" weight="1"/></attgen>',
}
EXPANSIONS = {
    "network of 1,000, 1,000 edges": '<bayesnet attributes="1000"/>',
    "network of 1,000, 2,900 edges": '<bayesnet attributes="1000" edges="2900"/>',
    "network of 1,000 nominal, 2,900 edges": '<bayesnet attributes="1000" edges="2900" numeric="0"/>',
    **{
        f"copula of 100 {name}": f'<copula spearman=".4"><attgen attname="x" count="100" {member}</copula>'
        for name, member in MEMBERS.items()
    },
}


def benchmark_alarm(directory: Path) -> None:
    (directory / "file.xml").write_text(f'<dataset><bayesnet file="{ALARM}"/></dataset>')
    subprocess.run([*DATAGEN, "expand", "file.xml", "-o", "expanded.xml"], cwd=directory, check=True)
    for row_count in (1000, 1_000_000):
        build = (*DATAGEN, "build", "--rows", row_count, "-o", "out.csv")
        commands = {
            "datagen, from the expanded spec": (*build, "expanded.xml"),
            "datagen, from the BIF file": (*build, "file.xml"),
            "pyAgrum": (sys.executable, "-c", PYAGRUM, ALARM, row_count),
        }
        if row_count == 1000 or "--pgmpy" in sys.argv:
            commands["pgmpy"] = (sys.executable, "-c", PGMPY, ALARM, row_count)
        compare_commands(
            f"{row_count:,} rows of alarm to CSV",
            commands,
            directory,
            before_each=lambda: (directory / "out.csv").unlink(missing_ok=True),
        )


def benchmark_expansions() -> None:
    print(f"\n{'Each marginal with its own parameters':42} {'expand':>10} {'100,000 rows':>13}")
    datagen.load('<dataset><attgen type="normal"/></dataset>')
    for title, element in EXPANSIONS.items():
        start_time = time.perf_counter()
        spec = datagen.load(f"<dataset>{element}</dataset>")
        assert spec.expanded
        load_time = time.perf_counter()
        spec.sample_table(100_000)
        print(f"  {title:40} {load_time - start_time:8.2f} s {time.perf_counter() - load_time:11.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        benchmark_alarm(Path(temporary_directory))
    benchmark_expansions()
