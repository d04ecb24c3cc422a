"""The whole `recommend` command, beside trying every learner."""

import sys
import tempfile
from pathlib import Path

from benchmarks.harness import SHARED, compare_commands

_TRY_ALL = """
import sys
from datagen.experiments import evaluate
from datagen.experiments.evaluation import evaluation
from datagen.experiments.learners import learner_names
from datagen.experiments.sources import open_data
data = open_data(sys.argv[1])
for name in learner_names("classification"):
    evaluate(data, name, evaluation=evaluation("cv", folds=5))
"""


def main():
    with tempfile.TemporaryDirectory() as directory:
        for name in ("natural/credit-g", "artificial/waveform5000"):
            path = SHARED / f"data/{name}.arff"
            commands = {
                "datagen recommend": [sys.executable, "-m", "datagen", "recommend", path],
                "5-fold cross-validation of every learner": [sys.executable, "-c", _TRY_ALL, path],
            }
            compare_commands(name, commands, Path(directory), round_count=1)
