"""Comparisons with other libraries, and with naive implementations of the definitions."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LinearRegression
from sklearn.metrics import accuracy_score, mutual_info_score, r2_score
from sklearn.model_selection import LeaveOneOut, PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import minmax_scale, scale
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from datagen import describe
from datagen.formats.reading import read_table
from datagen.metafeatures.context import FeatureContext
from datagen.metafeatures.sampling import draw_sample
from datagen.metafeatures.trees import grow_forest


def create_numeric_frame(class_count, row_count=150):
    rng = np.random.default_rng(class_count)
    x = rng.gamma(3, size=(row_count, 4)) @ (np.eye(4) + 0.2)
    score = x[:, 0] - 0.5 * x[:, 1] + rng.normal(size=row_count)
    y = (
        pd.qcut(score**3, np.linspace(0, 1, class_count + 1) ** 1.3, labels=False).astype(str)
        if class_count
        else score
    )
    return pd.DataFrame(x, columns=list("abcd")).assign(y=y)


def create_nominal_frame(row_count=400):
    rng = np.random.default_rng(1)
    base = rng.integers(0, 3, row_count)
    columns = {
        name: (base + rng.binomial(2, 0.3, row_count)) % size
        for name, size in zip("abcy", (3, 4, 5, 3), strict=True)
    }
    return pd.DataFrame(columns).astype(str)


def add_missing_values(frame):
    return frame.mask(np.random.default_rng(2).random(frame.shape) < 0.15)


def compute_measure(frame, measure):
    return describe(frame, features=measure, summaries="none").to_numpy()


def test_statistics_with_missing_cells_equal_pandas_and_scipy():
    frame = add_missing_values(create_numeric_frame(0))
    x, pairs = frame.iloc[:, :4], np.triu_indices(4, 1)
    np.testing.assert_allclose(compute_measure(frame, "abs_correlation"), x.corr().abs().to_numpy()[pairs])
    np.testing.assert_allclose(compute_measure(frame, "abs_covariance"), x.cov().abs().to_numpy()[pairs])
    np.testing.assert_allclose(compute_measure(frame, "abs_target_correlation"), x.corrwith(frame["y"]).abs())
    np.testing.assert_allclose(compute_measure(frame, "skewness"), stats.skew(x, nan_policy="omit"))
    np.testing.assert_allclose(
        compute_measure(frame, "kurtosis"), stats.kurtosis(x, fisher=False, nan_policy="omit")
    )
    np.testing.assert_allclose(compute_measure(frame, "median"), x.median())


def test_components_and_normality():
    frame = create_numeric_frame(2).assign(d=np.random.default_rng(0).normal(size=150))
    features, x = describe(frame), frame.iloc[:, :4]
    assert features["first_component_share"] == pytest.approx(
        PCA().fit(scale(x)).explained_variance_ratio_[0]
    )
    assert features["components_95"] == PCA(0.95).fit(scale(x)).n_components_
    assert 0 < features["normal_share"] == (stats.jarque_bera(x, axis=0).pvalue > 0.05).mean() < 1


def test_canonical_correlations_are_cosines_of_principal_angles():
    frame = create_numeric_frame(3)
    classes = pd.get_dummies(frame["y"], drop_first=True, dtype=float)
    cosines = np.sort(np.cos(linalg.subspace_angles(scale(frame.iloc[:, :4]), scale(classes))))[::-1]
    np.testing.assert_allclose(compute_measure(frame, "canonical_correlation"), cosines)
    assert describe(frame)["roy_root"] == pytest.approx(cosines[0] ** 2 / (1 - cosines[0] ** 2))


def test_sd_ratio_of_one_attribute_follows_bartletts_statistic():
    frame = create_numeric_frame(3)[["a", "y"]]
    groups = [group["a"] for _, group in frame.groupby("y")]
    # Bartlett divides by 1 + c where Box multiplies by 1 - c.
    c = (sum(1 / (len(group) - 1) for group in groups) - 1 / 147) / 6
    box = stats.bartlett(*groups).statistic * (1 + c) * (1 - c)
    assert describe(frame)["sd_ratio"] == pytest.approx(np.exp(box / 147))


def compute_tau(first, second):
    joint = pd.crosstab(first, second, normalize=True).to_numpy()
    chance_agreement = (joint.sum(axis=0) ** 2).sum()
    return ((joint**2 / joint.sum(axis=1, keepdims=True)).sum() - chance_agreement) / (1 - chance_agreement)


def test_information_and_concentration_with_missing_cells():
    frame = add_missing_values(create_nominal_frame())
    complete_pairs = [frame[[name, "y"]].dropna() for name in "abc"]
    information = [mutual_info_score(*pair.to_numpy().T) / np.log(2) for pair in complete_pairs]
    entropies = [stats.entropy(frame[name].value_counts(), base=2) for name in "abc"]
    np.testing.assert_allclose(compute_measure(frame, "mutual_information"), information)
    np.testing.assert_allclose(compute_measure(frame, "attribute_entropy"), entropies)
    np.testing.assert_allclose(
        compute_measure(frame, "joint_entropy"),
        [stats.entropy(p.value_counts(), base=2) for p in complete_pairs],
    )
    np.testing.assert_allclose(
        compute_measure(frame, "class_concentration"), [compute_tau(frame[n], frame["y"]) for n in "abc"]
    )
    np.testing.assert_allclose(
        compute_measure(frame, "concentration"),
        [compute_tau(frame[a], frame[b]) for a, b in permutations("abc", 2)],
    )
    assert describe(frame)["noise_to_signal"] == pytest.approx(np.mean(entropies) / np.mean(information) - 1)


def test_numbers_are_binned_by_deciles():
    frame = create_numeric_frame(3, row_count=200)
    expected = [
        mutual_info_score(pd.qcut(frame[n], 10, labels=False), frame["y"]) / np.log(2) for n in "abcd"
    ]
    np.testing.assert_allclose(compute_measure(frame, "mutual_information"), expected)


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_landmarkers_equal_scikit_learns_on_the_same_folds(classes):
    frame = create_numeric_frame(classes)
    sample, features = draw_sample(FeatureContext.from_table(read_table(frame))), describe(frame)
    x, y, folds = sample.x.T, sample.y, PredefinedSplit(sample.folds[0])
    stump = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(max_depth=1)
    nearest = (KNeighborsClassifier if classes else KNeighborsRegressor)(1)
    metric = accuracy_score if classes else r2_score

    def score_learner(learner, columns=slice(None), cv=folds):
        return metric(y, cross_val_predict(learner, x[:, columns], y, cv=cv))

    assert features["stump"] == pytest.approx(score_learner(stump))
    assert features["random_stump"] == pytest.approx(np.mean([score_learner(stump, [i]) for i in range(4)]))
    assert features["one_nn"] == pytest.approx(score_learner(nearest, cv=LeaveOneOut()))
    elite = np.zeros_like(y)
    for train, test in folds.split():
        best = stump.fit(x[train], y[train]).tree_.feature[:1]
        elite[test] = nearest.fit(x[train][:, best], y[train]).predict(x[test][:, best])
    assert features["elite_nn"] == pytest.approx(metric(y, elite))
    if classes:
        assert features["naive_bayes"] == pytest.approx(score_learner(GaussianNB()))
        assert features["linear_discriminant"] == pytest.approx(
            score_learner(LinearDiscriminantAnalysis("lsqr"))
        )
    else:
        assert features["linear_regression"] == pytest.approx(score_learner(LinearRegression()), abs=1e-5)


def test_naive_bayes_on_labels():
    sample = draw_sample(FeatureContext.from_table(read_table(create_nominal_frame())))
    predicted = [
        cross_val_predict(CategoricalNB(), np.transpose(sample.codes), sample.y, cv=PredefinedSplit(folds))
        for folds in sample.folds
    ]
    assert len(np.unique(sample.folds, axis=0)) > 1
    assert describe(create_nominal_frame())["naive_bayes"] == pytest.approx(np.mean(predicted == sample.y))


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_trees_upper_levels_are_scikit_learns(classes):
    context = FeatureContext.from_table(read_table(create_numeric_frame(classes, row_count=1000)))
    sample, forest = draw_sample(context), grow_forest(context, tree_count=1, max_rows=1000, perturbation=0)
    reference_tree = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(max_depth=3).fit(
        sample.x.T, sample.y
    )
    gains = np.bincount(forest.split_attribute, forest.split_gain * (forest.split_depth < 3))[
        sample.attribute_indices
    ]
    np.testing.assert_allclose(gains / gains.sum(), reference_tree.feature_importances_, atol=1e-9)
    assert forest.leaf_row_counts.sum() == 1000
    assert len(forest.leaf_row_counts) == len(forest.split_depth) + 1
    assert (0.5**forest.leaf_depth).sum() == pytest.approx(1)


def test_complexity_and_concept_variation_by_their_definitions():
    frame = create_numeric_frame(2)
    features = describe(frame, groups=["complexity", "concept"])
    x, y = minmax_scale(frame.iloc[:, :4]), frame["y"].to_numpy(int)
    first, second, distances, is_other_class = x[y == 0], x[y == 1], cdist(x, x), y[:, None] != y
    assert features["f1"] == pytest.approx(1 / (1 + f_classif(x, y)[0].max() / 148))
    mean_difference = first.mean(axis=0) - second.mean(axis=0)
    within = sum(len(part) * np.cov(part.T, ddof=0) for part in (first, second)) / 150
    assert features["f1v"] == pytest.approx(
        1 / (1 + mean_difference @ np.linalg.solve(within, mean_difference))
    )
    overlap = np.minimum(first.max(axis=0), second.max(axis=0)) - np.maximum(
        first.min(axis=0), second.min(axis=0)
    )
    assert features["f2"] == pytest.approx(overlap.prod())
    edges = np.transpose(minimum_spanning_tree(distances).nonzero())
    assert features["n1"] == len(np.unique(edges[is_other_class[tuple(edges.T)]])) / 150
    inter_distances = np.where(is_other_class, distances, np.inf).min(axis=1)
    assert features["lsc"] == pytest.approx(1 - (distances < inter_distances[:, None]).mean())
    np.fill_diagonal(distances, np.inf)
    ratio = np.where(is_other_class, np.inf, distances).min(axis=1).sum() / inter_distances.sum()
    assert features["n2"] == pytest.approx(ratio / (1 + ratio))
    assert features["n3"] == pytest.approx((y[distances.argmin(axis=1)] != y).mean())
    is_neighbour_other_class = y[distances.argsort(axis=1)[:, :10]] != y[:, None]
    assert features["concept_variation"] == pytest.approx(
        np.average(is_neighbour_other_class, 1, 0.5 ** np.arange(10)).mean()
    )


@pytest.mark.parametrize("width", [4, 60, 200])
def test_linearity_equals_that_of_scikit_learns_support_vector_machine(width):
    rng = np.random.default_rng(width)
    x = scale(rng.gamma(1, size=(150, width)))
    x[100:] = x[:50]  # Repeated rows keep even wide data from being separable.
    x, signs = scale(x), np.where(x[:, 0] + rng.normal(size=150) > 0, 1, -1)
    margin = signs * LinearSVC(dual=False, tol=1e-12, max_iter=100_000).fit(x, signs).decision_function(x)
    hinge_loss = np.maximum(1 - margin, 0).mean()
    features = describe(pd.DataFrame(x).assign(y=signs), features=["l1", "l2"])
    assert features.tolist() == pytest.approx([hinge_loss / (1 + hinge_loss), (margin <= 0).mean()], abs=1e-5)
