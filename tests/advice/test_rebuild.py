import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.tree import DecisionTreeClassifier

from datagen.advice.candidates import MEASURES, Candidate
from datagen.advice.profile import compute_profile
from datagen.advice.rebuild.cache import load_or_compute
from datagen.advice.rebuild.sources import iter_generated_sources, list_real_sources
from datagen.advice.rebuild.stages import STAGES
from datagen.advice.rebuild.tables import write_tables
from datagen.advice.shipped import load_shipped_meta_dataset
from datagen.experiments.evaluation.fitting import limit_to_one_thread
from datagen.experiments.learners import list_learner_names
from datagen.metafeatures import get_feature_names


def get_real_source(shared, task, name):
    return next(source for source in list_real_sources(shared / "data", task) if source.name == name)


def assert_stored(source, unchecked=()):
    """Compare the features of `source` with the shipped ones, and return how many were compared."""
    meta_dataset = load_shipped_meta_dataset(source.task)
    assert [
        candidate.algorithm for candidate in meta_dataset.candidates if not candidate.params
    ] == list_learner_names(source.task)
    with limit_to_one_thread():
        features = compute_profile(source.training_data)
    assert tuple(features) == meta_dataset.feature_names
    stored = meta_dataset.features[list(meta_dataset.datasets).index(source.name)]
    # Another version of scikit-learn may grow other forests.
    exact = [not name.startswith("probe_") and name not in unchecked for name in features]
    np.testing.assert_allclose(stored[exact], meta_dataset.to_vector(features)[exact], rtol=1e-3, atol=1e-4)
    return sum(exact)


@pytest.mark.slow
@pytest.mark.parametrize("task", MEASURES)
def test_tables_match_current_learners_and_features(shared, task):
    """If this fails after a change to a meta-feature, rebuild the tables."""
    assert_stored(list_real_sources(shared / "data", task)[0])


@pytest.mark.parametrize("task", MEASURES)
def test_tables_match_current_generated_data(task):
    """If this fails after a change to a generator, rebuild the tables."""
    # Folds and trees' row orders follow the cells' last bits, which another CPU may change.
    unstable_features = get_feature_names(["model", "landmarking"], "max")
    assert assert_stored(next(iter_generated_sources(task)), unstable_features) >= 14


@pytest.mark.slow
def test_tables_match_the_natural_suite_of_the_rebuild():
    source = next(
        source for source in iter_generated_sources("classification") if source.name == "natural_p0002_r1"
    )
    assert assert_stored(source, get_feature_names(["model", "landmarking"], "max")) >= 14


def test_a_shipped_score_is_scikit_learns(shared):
    meta_dataset, wine = (
        load_shipped_meta_dataset("classification"),
        get_real_source(shared, "classification", "wine").training_data,
    )
    folds = StratifiedKFold(5, shuffle=True, random_state=np.random.RandomState(0))
    expected = cross_val_score(DecisionTreeClassifier(random_state=0), wine.x, wine.y, cv=folds).mean()
    index = list(meta_dataset.datasets).index("wine"), meta_dataset.candidates.index(Candidate("tree"))
    assert meta_dataset.scores[index] == pytest.approx(expected, abs=1e-4)


def test_rebuilding_gives_the_shipped_rows(shared, tmp_path):
    source = get_real_source(shared, "clustering", "iris")
    with limit_to_one_thread():
        stages = {
            name: load_or_compute(tmp_path, name, "iris", lambda function=stage: function(source))
            for name, stage in STAGES.items()
        }
    assert load_or_compute(tmp_path, "runs", "iris", pytest.fail) == stages["runs"]
    write_tables(tmp_path / "clustering", [(source, stages)])
    reloaded, meta_dataset = (
        load_shipped_meta_dataset("clustering", tmp_path),
        load_shipped_meta_dataset("clustering"),
    )
    meta_dataset = meta_dataset.take(meta_dataset.datasets == "iris")
    assert reloaded.is_real.all()
    assert reloaded.candidates == meta_dataset.candidates
    np.testing.assert_allclose(reloaded.scores, meta_dataset.scores, atol=1e-3)
    for rebuilt, effect in zip(reloaded.effects, meta_dataset.effects, strict=True):
        # Ranks make distances tie, and how a linkage breaks ties changes with the libraries' versions.
        if effect.step != "quantile":
            np.testing.assert_allclose(rebuilt.gains, effect.gains, atol=1e-3)
