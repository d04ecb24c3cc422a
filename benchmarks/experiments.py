"""The runner beside a loop of `cross_validate`, and the documented queries on a million runs.

`python -m benchmarks.experiments [runner] [files] [million]`
"""

import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import SHARED, compare_commands

DATAGEN = (sys.executable, "-m", "datagen")
FILES = "credit-g anneal cmc segment car hypothyroid dermatology diabetes kr-vs-kp phoneme".split()  # noqa: SIM905

CROSS_VALIDATE_SCRIPT = """
import sys, warnings
from pathlib import Path
import pandas as pd
from joblib import Parallel, delayed
from sklearn.compose import make_column_selector as columns, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

ALL = "accuracy balanced_accuracy precision_macro recall_macro f1_macro roc_auc_ovr neg_log_loss".split()

def score(path):
    warnings.simplefilter("ignore")
    frame = pd.read_parquet(path)
    learners = [DecisionTreeClassifier(min_samples_leaf=n, random_state=1) for n in (1, 5, 25)]
    for learner in [*learners, GaussianNB(), LogisticRegression()]:
        scaler = StandardScaler() if isinstance(learner, LogisticRegression) else "passthrough"
        encoder = make_column_transformer(
            (make_pipeline(SimpleImputer(strategy="median"), scaler), columns(dtype_include="number")),
            (OneHotEncoder(handle_unknown="ignore", sparse_output=False), columns(dtype_exclude="number")),
        )
        cross_validate(
            make_pipeline(encoder, learner), frame.iloc[:, :-1], frame.iloc[:, -1].cat.codes,
            cv=StratifiedKFold(10, shuffle=True, random_state=1),
            scoring=ALL if sys.argv[1] == "all" else "accuracy",
        )

Parallel(-1)(delayed(score)(path) for path in sorted(Path("data").glob("*.parquet")))
"""


def compare_with_cross_validate(title: str, experiment: Path, directory: Path) -> None:
    """Time both. The peer gets built files; the runner also generates, describes and stores."""

    def delete_database() -> None:
        for file in directory.glob("runs.db*"):
            file.unlink()

    commands = {
        "datagen run": (*DATAGEN, "run", experiment, "--db", "runs.db"),
        "cross_validate, accuracy alone": (sys.executable, "-c", CROSS_VALIDATE_SCRIPT, "accuracy"),
        "cross_validate, the same scores": (sys.executable, "-c", CROSS_VALIDATE_SCRIPT, "all"),
    }
    compare_commands(title, commands, directory, round_count=1, before_each=delete_database)


def benchmark_runner(directory: Path) -> None:
    import datagen

    datagen.build(SHARED / "specs/noise-study.xml", directory / "data", format="parquet")
    compare_with_cross_validate(
        "leaf-size.xml: 450 runs of 10 folds", SHARED / "specs/leaf-size.xml", directory
    )


def benchmark_files(directory: Path) -> None:
    import datagen

    (directory / "data").mkdir(exist_ok=True)
    for name in FILES:
        datagen.read(SHARED / f"data/natural/{name}.arff").to_parquet(directory / f"data/{name}.parquet")
    text = (SHARED / "specs/leaf-size.xml").read_text()
    (directory / "files.xml").write_text(text.replace('spec="noise-study.xml"', 'files="data"'))
    compare_with_cross_validate(
        f"The same learners on {len(FILES)} real datasets", directory / "files.xml", directory
    )


def benchmark_million(directory: Path) -> None:
    """Time queries after duplicating an experiment's rows to a million runs on 10,000 datasets."""
    import datagen
    from datagen.expdb import schema

    datagen.run(Path(__file__).parents[1] / "specs/pruning.xml", directory / "big.db")
    with (
        datagen.open_database(directory / "big.db") as database,
        database.connector.begin_write() as connection,
    ):
        dataset_count, run_count = (
            connection.exec_driver_sql(f"SELECT count(*) FROM {t}").scalar() for t in ("datasets", "runs")
        )
        dataset_copy_count = 10_000 // dataset_count
        dataset_expressions = {
            "id": f"id + n * {dataset_count}",
            "dataset_id": f"dataset_id + n * {dataset_count}",
        }
        run_expressions = {"id": f"id + n * {run_count}", "run_id": f"run_id + n * {run_count}"}
        run_expressions["dataset_id"] = f"dataset_id + n % {dataset_copy_count} * {dataset_count}"
        for name, copy_count, changes in (
            (
                "datasets",
                dataset_copy_count,
                dataset_expressions | {"key": "key || n", "name": "name || '/' || n"},
            ),
            *((name, dataset_copy_count, dataset_expressions) for name in ("dataset_params", "metafeatures")),
            *(
                (name, -(-1_000_000 // run_count), run_expressions | {"key": "key || n"})
                for name in ("runs", "scores", "experiment_runs")
            ),
        ):
            columns = ", ".join(
                changes.get(column.name, f'"{column.name}"') for column in schema.metadata.tables[name].c
            )
            connection.exec_driver_sql(
                "WITH RECURSIVE copy(n) AS "
                f"(SELECT 1 UNION ALL SELECT n + 1 FROM copy WHERE n < {copy_count - 1}) "
                f"INSERT INTO {name} SELECT {columns} FROM copy CROSS JOIN {name}"
            )
    page = (Path(__file__).parents[1] / "docs/how-to/query-results.md").read_text()
    commands = {"db status": (*DATAGEN, "db", "status", "--db", "big.db")}
    for sql in re.findall(r'db query "(.*?)"', page, re.DOTALL):
        commands[" ".join(sql.split())[:40]] = (*DATAGEN, "db", "query", sql, "--db", "big.db")
    compare_commands("A million runs in SQLite", commands, directory, round_count=1)


if __name__ == "__main__":
    parts = {"runner": benchmark_runner, "files": benchmark_files, "million": benchmark_million}
    for part in sys.argv[1:] or parts:
        with TemporaryDirectory() as temporary_directory:
            parts[part](Path(temporary_directory))
