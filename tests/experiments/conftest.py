import time

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def mixed():
    """Numeric and nominal attributes with missing values, and three classes, of which one has two rows."""
    rng = np.random.default_rng(0)
    row_count = 90
    frame = pd.DataFrame(rng.normal(size=(row_count, 3)) * [1, 50, 1e-3], columns=["a", "b", "c"])
    frame["colour"] = rng.choice(["red", "green", "blue"], row_count)
    score = frame.a + (frame.colour == "red") + rng.normal(size=row_count) / 2
    frame["class"] = np.where(score > 0.3, "yes", "-1")
    frame.loc[:1, "class"] = "0"
    frame.loc[rng.random(row_count) < 0.1, "b"] = np.nan
    frame.loc[rng.random(row_count) < 0.1, "colour"] = None
    return frame


@pytest.fixture(scope="session")
def numeric():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(90, 4)) * [1, 2, 3, 40], columns=list("abcd"))
    frame["class"] = pd.cut(frame.a + frame.b / 2 + rng.normal(size=90), [-99, -1, 1, 99], labels=list("zyx"))
    return frame


@pytest.fixture
def experiment(tmp_path, mixed):
    """A function that writes an experiment spec, by default on `mixed`, and returns its path."""
    mixed.to_csv(tmp_path / "mixed.csv", index=False)

    def write_experiment(body, data='<data files="mixed.csv"/>', root='name="e" seed="3"'):
        path = tmp_path / "experiment.xml"
        path.write_text(f"<experiment {root}>\n{data}\n{body}\n</experiment>")
        return path

    return write_experiment


FAILING_LEARNER = """
import os, sys, time
from pathlib import Path
from sklearn.tree import DecisionTreeClassifier

class Faulty(DecisionTreeClassifier):
    def __init__(self, failure="none", random_state=None):
        super().__init__(random_state=random_state)
        self.failure = failure
    def fit(self, x, y):
        print("learner output")
        directory = Path(__file__).parent
        if self.failure == "raise":
            raise ValueError("fit failed")
        if self.failure == "quit":
            sys.exit(3)
        if self.failure == "die":
            os.kill(os.getpid(), 9)
        if self.failure == "hang" or (self.failure == "once" and not (directory / "pid").exists()):
            (directory / "pid.part").write_text(str(os.getpid()))
            (directory / "pid.part").rename(directory / "pid")
            time.sleep(60)
        return super().fit(x, y)
"""


@pytest.fixture
def failing_experiment(experiment, tmp_path):
    (tmp_path / "faulty.py").write_text(FAILING_LEARNER)
    return lambda failures, options="": experiment(
        '<algorithm name="tree"/>'
        f'<algorithm class="faulty.py:Faulty"><param name="failure" values="{failures}"/></algorithm>'
        f'<algorithm name="bagging"/><evaluation folds="2" {options}/>'
    )


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return wait
