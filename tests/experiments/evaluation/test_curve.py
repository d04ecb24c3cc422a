import time

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

import datagen
from datagen.experiments import evaluate, learner
from datagen.experiments.evaluation import evaluation
from datagen.experiments.evaluation.curve import compute_default_sizes, find_plateau, measure_shape

LINEAR_SPEC = """<dataset rows="80" target="y"><attgen attname="x" count="4" type="normal"/>
  <attgen attname="y" type="normal" mean="x1 - x2" stddev="1"/></dataset>"""
FORMULA_SPEC = """<dataset rows="20000"><attgen attname="x" count="2" type="normal"/>
  <concept attname="class" type="formula" expr="{}"/></dataset>"""


def evaluate_curve(data, algorithm, **options):
    outcome = evaluate(data, algorithm, evaluation=evaluation("curve", **options))
    points = {measure.train_rows: measure for measure in outcome.measures if measure.name == "error"}
    return (
        points,
        {measure.name: measure.value for measure in outcome.measures if not measure.train_rows},
        outcome,
    )


def test_least_squares_follows_its_closed_form_down_to_the_bayes_error():
    points, curve_measures, _ = evaluate_curve(
        LINEAR_SPEC, "linear", sizes="20;40;320", repeats=80, test_rows=1000
    )
    assert curve_measures["bayes_error"] == pytest.approx(1)
    for row_count, point in points.items():
        expected = (1 + 1 / row_count) * (row_count - 2) / (row_count - 6)
        assert abs(point.value - expected) < 3 * point.standard_error < 0.15
    assert list(points) == [20, 40, 320]
    assert curve_measures["dips"] == 0


class RecordingClassifier(DummyClassifier):
    training_sets = []  # noqa: RUF012

    def fit(self, x, y):
        self.training_sets.append((set(x[:, 0]), np.bincount(y, minlength=3) / len(y)))
        return super().fit(x, y)

    def predict(self, x):
        assert not self.training_sets[-1][0] & set(x[:, 0])
        return super().predict(x)


@pytest.mark.parametrize(("options", "series_count"), [({"folds": 3}, 3), ({"share": 0.3, "repeats": 4}, 4)])
def test_a_files_training_sets_are_nested_stratified_and_never_tested(numeric, options, series_count):
    RecordingClassifier.training_sets.clear()
    *_, outcome = evaluate_curve(numeric, RecordingClassifier(), sizes="15;30;60", **options)
    assert [fold.train_rows for fold in outcome.folds] == [
        n for n in (15, 30, 60) for _ in range(series_count)
    ]
    class_frequencies = numeric["class"].astype(str).value_counts(normalize=True).sort_index().to_numpy()
    for small, middle, large in (
        RecordingClassifier.training_sets[index::series_count] for index in range(series_count)
    ):
        assert small[0] < middle[0] < large[0]
        assert abs(small[1] - class_frequencies).max() < 1.2 / 15


def test_the_last_point_on_a_file_is_its_cross_validation(numeric):
    points, _, outcome = evaluate_curve(numeric, "naive_bayes")
    accuracy = evaluate(numeric, "naive_bayes").scores["accuracy"]
    assert max(points) == 81
    assert 1 - points[81].value == pytest.approx(accuracy)
    assert outcome.scores["accuracy"] == pytest.approx(accuracy)


def test_progressive_sampling_stops_at_the_plateau_but_not_before_learning_starts():
    options = {"progressive": True, "repeats": 4, "test_rows": 1000}
    points, curve_measures, _ = evaluate_curve(FORMULA_SPEC.format("x1 > 0"), "stump", **options)
    assert 4 * curve_measures["plateau_rows"] <= max(points) < 5000
    assert points[curve_measures["plateau_rows"]].value < 0.02
    assert (
        max(evaluate_curve(FORMULA_SPEC.format("x1 * x2 > 0"), "stump", sizes="16;64;256;1024", **options)[0])
        == 1024
    )


def test_sizes_too_small_for_the_learner_are_skipped(numeric):
    points, _, outcome = evaluate_curve(numeric, learner("knn", n_neighbors=25), sizes="10;30;60", folds=3)
    assert list(points) == [30, 60]
    assert "no point at 10 rows" in outcome.details["warnings"][0]


def test_shape_measures():
    errors = np.array([[0.5, 0.3], [0.2, 0.2], [0.24, 0.26], [0.2, 0.2], [0.21, 0.21]])
    measures = {measure.name: measure.value for measure in measure_shape(errors)}
    assert measures == pytest.approx({"dips": 2, "largest_dip": 0.05, "point_variance": (0.02 + 0.0002) / 5})
    assert find_plateau([10, 20, 40, 80, 160], errors, 0.01) == 20
    assert find_plateau([10, 20, 40], errors[:3], 0.01) is None
    assert compute_default_sizes(2048) == [16, 32, 64, 128, 256, 512, 1024, 2048]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": "10;82"}, "at most 81 rows"),
        ({"sizes": "10"}, "two sizes"),
        ({"share": 0.2, "folds": 3}, "no folds"),
        ({"share": 0.2, "repeats": 1}, "no standard error"),
    ],
)
def test_invalid_options_are_rejected(numeric, options, message):
    with pytest.raises(datagen.DatagenError, match=message):
        evaluate_curve(numeric, "tree", **options)


class SleepingClassifier(DummyClassifier):
    def fit(self, x, y):
        time.sleep(0.1)
        return super().fit(x, y)


def test_cpu_time_excludes_sleep(numeric):
    *_, outcome = evaluate_curve(numeric, SleepingClassifier(), sizes="10;30", folds=2)
    assert outcome.scores["fit_time"] >= 0.1 > outcome.scores["fit_cpu_time"]
    seconds = [measure.value for measure in outcome.measures if measure.name == "train_seconds"]
    assert seconds[-1] == outcome.scores["fit_cpu_time"] + outcome.scores["preprocess_cpu_time"]
