import pytest

import datagen
from datagen import plugins
from datagen.errors import DatagenError
from datagen.experiments import evaluate
from datagen.experiments.evaluation import evaluation

PLUGIN = """
import numpy as np
from datagen import plugins

@plugins.register_metric("hits")
def compute_hit_rate(y_true, y_pred):
    return (y_true == y_pred).mean() * FACTOR

@plugins.register_metric("surprise", needs_probabilities=True, maximize=False)
def compute_surprise(y_true, probabilities):
    return -np.log(probabilities[np.arange(len(y_true)), y_true]).mean()

@plugins.register_function("stretch")
def stretch_values(x):
    return x * FACTOR
"""
SPEC = """<dataset rows="40" target="y"><attgen attname="x" type="normal"/>
<attgen attname="y" type="normal" mean="stretch(x)"/></dataset>"""


@pytest.fixture
def load_plugin(tmp_path):
    def write_and_load(factor):
        (tmp_path / "plugin.py").write_text(PLUGIN.replace("FACTOR", str(factor)))
        plugins.load_plugin(tmp_path / "plugin.py")

    with plugins.isolate_plugins():
        yield write_and_load


def test_metrics_are_columns_and_an_edit_makes_new_runs(load_plugin, experiment, tmp_path):
    path = experiment('<algorithm name="logistic"/><evaluation folds="2" metrics="hits;surprise;mcc"/>')
    load_plugin(1)
    (first,) = datagen.run(path, tmp_path / "e.db", jobs=1).itertuples()
    assert first.hits == pytest.approx(first.accuracy)
    assert first.surprise == pytest.approx(first.log_loss)
    load_plugin(2)
    (second,) = datagen.run(path, tmp_path / "e.db", jobs=1).itertuples()
    assert second.hits == pytest.approx(2 * first.accuracy)


@pytest.mark.parametrize(("method", "name"), [("cv", "tree"), ("curve", "tree"), ("cluster", "kmeans")])
def test_evaluate_returns_a_metric_for_each_fold(load_plugin, numeric, method, name):
    load_plugin(1)
    outcome = evaluate(numeric, name, evaluation=evaluation(method, metrics=["hits"]))
    assert 0 <= outcome.scores["hits"] <= 1
    assert all(fold.metrics.keys() == {"hits"} for fold in outcome.folds)


def test_an_absent_metric_is_refused_with_its_line(experiment, tmp_path):
    with pytest.raises(DatagenError, match=r"xml:3: .*no metric 'hits'.*--plugin"):
        datagen.run(experiment('<algorithm name="tree"/><evaluation metrics="hits"/>'), tmp_path / "e.db")


def test_a_run_that_was_queued_with_another_plugin_version_is_skipped(load_plugin, tmp_path):
    arguments = {"db": tmp_path / "e.db", "jobs": 1}
    load_plugin(1)
    queued = datagen.run(data=SPEC, algorithms="linear", queue=True, **arguments)
    load_plugin(2)
    assert datagen.run(**arguments).status.tolist() == ["skipped"]
    (current,) = datagen.run(data=SPEC, algorithms="linear", **arguments).itertuples()
    assert current.status == "done"
    assert current.run_id != queued.run_id[0]
