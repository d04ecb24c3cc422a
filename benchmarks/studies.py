"""Bias and variance, curves and comparisons beside their peers; reports at size; extrapolation's accuracy.

`python -m benchmarks.studies [peers|size|extrapolation]`. The peer for bias and variance is mlxtend.
"""

import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import compare_commands

DATAGEN = [sys.executable, "-m", "datagen"]
SPEC = """<dataset name="d" rows="{rows}"><attgen attname="x" count="{columns}" type="normal"/>
<concept attname="class" type="{kind}" relevant="4" balance=".5;.5"/><noise attributes="class" rate=".1"/>
</dataset>"""
SIZES = [16, 32, 64, 128, 256, 512, 1024, 1800]
ALGORITHMS = """<algorithm name="tree"><param name="max_depth" values="1;4;None"/></algorithm>
<algorithm name="naive_bayes"/><algorithm name="logistic"/>"""
PEER = """
from itertools import product
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from glob import glob
frames = [pd.read_csv(path) for path in glob("d*.csv")]
data = [(frame.iloc[:, :-1].to_numpy(), pd.factorize(frame["class"])[0]) for frame in frames]
models = [DecisionTreeClassifier(max_depth=depth) for depth in (1, 4, None)]
models += [GaussianNB(), make_pipeline(StandardScaler(), LogisticRegression())]
"""
MLXTEND = """
from mlxtend.evaluate import bias_variance_decomp
for (x, y), model in product(data, models):
    bias_variance_decomp(model, x[:1000], y[:1000], x[1000:], y[1000:], loss="0-1_loss", num_rounds=100)
"""
LEARNING_CURVE = f"""
from sklearn.model_selection import RepeatedStratifiedKFold, learning_curve
for (x, y), model in product(data, models):
    learning_curve(model, x, y, train_sizes={SIZES}, cv=RepeatedStratifiedKFold(n_splits=10, n_repeats=2))
"""
COMPARISON = """
import itertools, sqlite3, pandas as pd
from scipy import stats
sql = "SELECT dataset, algorithm, settings, accuracy FROM results WHERE method = 'cv'"
runs = pd.read_sql(sql, sqlite3.connect("large.db"))
runs["problem"] = runs.dataset.str.replace(r"_r\\d+$", "", regex=True)
scores = runs.pivot_table("accuracy", "problem", ["algorithm", "settings"]).to_numpy().T
stats.friedmanchisquare(*scores), stats.rankdata(-scores, axis=0).mean(axis=1)
[stats.wilcoxon(a, b) for a, b in itertools.combinations(scores, 2)]
"""


def benchmark_peers(directory: Path) -> None:
    import datagen

    for seed in range(6):
        datagen.build(SPEC.format(rows=2000, columns=10, kind="tree"), directory / f"d{seed}.csv", seed=seed)
    cases = {
        "bias and variance": ('method="biasvariance" repeats="50"', "mlxtend", MLXTEND),
        "curves": (
            f'method="curve" repeats="2" sizes="{";".join(map(str, SIZES))}"',
            "sklearn",
            LEARNING_CURVE,
        ),
    }
    for title, (options, peer, script) in cases.items():
        text = f'<experiment><data files="d*.csv"/>{ALGORITHMS}<evaluation {options}/></experiment>'
        (directory / "e.xml").write_text(text)
        commands = {
            f"datagen run --jobs {n}": [*DATAGEN, "run", "e.xml", "--db", "e.db", "--jobs", n] for n in "21"
        }
        commands |= {peer: [sys.executable, "-c", PEER + script]} if find_spec(peer) else {}
        compare_commands(
            f"{title}: 5 learners on 6 files, the same number of fits",
            commands,
            directory,
            1,
            lambda: [path.unlink() for path in directory.glob("e.db*")],
        )


def create_large_database(path: Path) -> None:
    """Store 100,000 simulated runs: 20 learners on 4,800 datasets, 100 with every evaluation."""
    from datagen.expdb import open_database
    from datagen.expdb import records as r
    from datagen.runs import DatasetDescription, Measure, Outcome

    rng = np.random.default_rng(0)
    setups = [
        r.SetupRecord(
            f"{name}{leaf}", r.AlgorithmRecord(name, name, "1", "classification"), *[{"leaf": leaf}] * 2
        )
        for name in "abcd"
        for leaf in (1, 2, 4, 8, 16)
    ]
    terms = {
        "error": 0.3,
        "noise": 0.1,
        "bias": 0.1,
        "variance": 0.1,
        "baseline_error": 0.5,
        "train_rows": 99,
    }
    shape = dict.fromkeys(("dips", "largest_dip", "point_variance", "plateau_rows"), 0)
    points = [
        Measure(name, 1 / size**0.3, 0.01, size)
        for size in SIZES
        for name in ("error", "error_stddev", "train_seconds")
    ]
    measures = {
        "cv": (),
        "biasvariance": tuple(Measure(name, value, 0.01) for name, value in terms.items()),
        "curve": (*points, *(Measure(name, value) for name, value in shape.items())),
    }
    finished, described = [], []
    for dataset_index in range(4800):
        params = {"flip": dataset_index // 10 % 20 / 50, "n": 100 * (1 + dataset_index // 200)}
        name = f"s_flip={params['flip']}_n={params['n']}_r{dataset_index % 10 + 1}"
        suite_fields = {
            "suite": "s",
            "replicate": dataset_index % 10 + 1,
            "seed": str(dataset_index % 10),
            "params": params,
        }
        dataset = r.DatasetRecord(name, name, "spec", "classification", rows=params["n"], **suite_fields)
        described.append(
            (dataset, DatasetDescription(metafeatures={f"m{n}": rng.random() for n in range(160)}))
        )
        for method in measures if dataset_index < 100 else ["cv"]:
            for setup_index, setup in enumerate(setups):
                run = r.RunRecord(dataset, setup, r.NO_PREPROCESSING, r.EvaluationRecord(method, method))
                accuracy = 0.8 + (params["flip"] - 0.2) * (setup_index - 10) / 30 + rng.normal(0, 0.02)
                outcome = Outcome(
                    scores={"accuracy": accuracy}, measures=measures[method], details={"truth": "unknown"}
                )
                finished.append((run, outcome))
    with open_database(path, create=True) as database:
        database.store_results("large", None, finished)
        database.store_descriptions(described)


def benchmark_size(directory: Path) -> None:
    create_large_database(directory / "large.db")
    commands = {
        f"study {name}": [*DATAGEN, "study", name, "--db", "large.db"]
        for name in ("compare", "effect", "regress", "mine", "diagnose", "curves")
    }
    commands |= {"compare, in pandas and SciPy": [sys.executable, "-c", COMPARISON]}
    compare_commands("100,000 runs", commands | {"report": [*DATAGEN, "report", "large.db"]}, directory, 1)
    (directory / "wide.xml").write_text(SPEC.format(rows=5000, columns=1000, kind="tree"))
    commands = {
        "build": [*DATAGEN, "build", "wide.xml", "-o", "wide.csv"],
        "report on the spec": [*DATAGEN, "report", "wide.xml"],
        "report on the data": [*DATAGEN, "report", "wide.csv"],
    }
    compare_commands("1,000 attributes", commands, directory, 1)
    for page in sorted(directory.glob("generated/*.html")):
        print(f"  {page.name}: {page.stat().st_size / 1e6:.1f} MB")


def benchmark_extrapolation(directory: Path) -> None:
    from datagen.experiments import evaluate
    from datagen.experiments.evaluation import evaluation
    from datagen.studies.extrapolation import LearningCurve

    sizes, absolute_errors = 25 * 2 ** np.arange(8), []
    curve_evaluation = evaluation("curve", sizes=";".join(map(str, sizes)), test_rows=2000)
    for kind in ("tree", "linear", "rbf", "neural", "rules"):
        for name in ("tree", "naive_bayes", "logistic", "knn"):
            measures = evaluate(
                SPEC.format(rows=100, columns=8, kind=kind), name, evaluation=curve_evaluation
            ).measures
            errors = np.array([measure.value for measure in measures if measure.name == "error"])
            curve = LearningCurve(sizes[:-2], errors[:-2], 0.1)
            predictions = curve.predict(sizes[-1:])[0], errors[-3]
            absolute_errors.append(
                [*abs(np.array(predictions) - errors[-1]), curve.compute_held_out_error(4)[0]]
            )
    power_law_error, last_point_error, estimated_error = np.mean(absolute_errors, axis=0)
    print(f"\nFrom 800 rows to 3,200, the mean absolute error on {len(absolute_errors)} curves")
    print(
        f"  the power law {power_law_error:.4f}; the last point {last_point_error:.4f}; "
        f"the held-out estimate {estimated_error:.4f}"
    )


if __name__ == "__main__":
    parts = {"peers": benchmark_peers, "size": benchmark_size, "extrapolation": benchmark_extrapolation}
    for name in sys.argv[1:] or parts:
        with TemporaryDirectory() as temporary_directory:
            parts[name](Path(temporary_directory))
