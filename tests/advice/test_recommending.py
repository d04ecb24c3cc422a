import json

import numpy as np
import pandas as pd
import pytest

import datagen
from datagen import DatagenError
from datagen.experiments.learners import list_learner_names


@pytest.mark.slow
def test_every_learner_is_ranked_with_its_range(mixed):
    advice = datagen.recommend(mixed)
    ranking = advice.to_pandas()
    assert sorted(ranking["algorithm"]) == sorted(list_learner_names("classification"))
    assert ranking["expected"].is_monotonic_decreasing
    assert ranking["ties_with_best"][0]
    assert (ranking["low"] <= ranking["expected"]).all()
    assert (ranking["expected"] <= ranking["high"]).all()
    assert ranking["high"].max() <= 1
    assert advice.ranking[-1].algorithm == "majority"
    majority_fraction = mixed["class"].value_counts(normalize=True).max()
    assert advice.ranking[-1].expected == pytest.approx(majority_fraction, abs=0.05)
    assert {"impute", "smote", "none"} <= {entry.preprocess for entry in advice.strategies}
    json.dumps(advice.to_dict(), allow_nan=False)


@pytest.mark.slow
def test_linear_learners_rank_last_on_xor():
    x = np.random.default_rng(0).uniform(-1, 1, (300, 3))
    frame = pd.DataFrame(x).assign(y=np.where(x[:, 0] * x[:, 1] > 0, "a", "b"))
    advice = datagen.recommend(frame)
    assert {"logistic", "lda", "naive_bayes"} <= {entry.algorithm for entry in advice.ranking[-5:]}
    assert "impute" not in {entry.preprocess for entry in advice.strategies}


@pytest.mark.slow
def test_one_informative_attribute_among_a_thousand_is_detected():
    x = np.random.default_rng(0).normal(size=(60, 1000))
    first = datagen.recommend(pd.DataFrame(x).assign(y=np.where(x[:, 0] > 0, "a", "b"))).ranking[0]
    assert first.algorithm in ("stump", "tree", "bagging", "boosting")
    assert first.expected > 0.85


def test_a_numeric_target_gets_regressors(linear):
    advice = datagen.recommend(linear)
    assert sorted(entry.algorithm for entry in advice.ranking) == sorted(list_learner_names("regression"))
    assert advice.ranking[0].algorithm in ("linear", "ridge", "stacking")
    assert advice.ranking[0].low < 0.9 < advice.ranking[0].high


def test_the_command_ranks_clusterers_without_a_target(cli, linear):
    linear.to_csv("rows.csv", index=False)
    result = json.loads(cli("recommend", "rows.csv", "--no-target", "--json").out)
    assert sorted(entry["algorithm"] for entry in result["ranking"]) == sorted(
        list_learner_names("clustering")
    )
    assert result["measure"] == "adjusted_rand"


@pytest.mark.slow
def test_the_command_shows_its_reasons(cli, mixed):
    mixed.to_csv("rows.csv", index=False)
    output = cli("recommend", "rows.csv", "--time-weight", "0.2").out
    for heading in ("A3R", "ties with the best", "preprocess", "nearest dataset", "deciding feature"):
        assert heading in output


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda frame: frame[:6], {}, "at least 10 rows"),
        (lambda frame: frame.assign(y="same"), {}, "one value only"),
        (lambda frame: frame.assign(y=frame.index.astype(str) + "x"), {}, "200 labels in 200 rows"),
        (lambda frame: frame[["a", "y"]].assign(a=1.0), {}, "no attribute varies"),
        (lambda frame: frame.assign(b=frame["b"] * 1e200), {}, "'b' holds a number beyond"),
        (lambda frame: frame, {"time_weight": float("nan")}, "time weight"),
        (lambda frame: frame, {"experiment": "mine"}, "give --db"),
    ],
)
def test_bad_input_is_refused(linear, change, options, message):
    with pytest.raises(DatagenError, match=message):
        datagen.recommend(change(linear), **options)


@pytest.mark.slow
def test_a_known_dataset_is_named_and_imputing_leaves_nothing_missing(shared):
    advice = datagen.recommend(shared / "data/natural/labor.arff")
    assert any("known dataset labor" in note for note in advice.notes)
    changes = {
        (entry.preprocess, entry.after) for entry in advice.changes if entry.feature == "missing_share"
    }
    assert ("impute", 0) in changes
    assert {after for _, after in changes} == {0}


def test_constant_predictor_has_no_positive_r2():
    x = np.random.default_rng(0).normal(size=(200, 3))
    ranking = datagen.recommend(pd.DataFrame(x).assign(t=3 * x[:, 0] + x[:, 1] ** 3)).to_pandas()
    assert ranking.set_index("algorithm").loc["majority", "high"] <= 0
