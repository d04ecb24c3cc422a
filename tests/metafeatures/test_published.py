"""Comparisons with published values."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

import datagen

# pymfe 0.4.4 with its defaults on scikit-learn's copy of wine, to four decimals: its name, and its figures.
PYMFE_MEASURES = {
    "abs_correlation": ("cor", 0.305, 0.1908),
    "abs_covariance": ("cov", 40.5708, 208.4039),
    "canonical_correlation": ("can_cor", 0.9232, 0.0367),
    "class_share": ("freq_class", 0.3333, 0.0646),
    "eigenvalue": ("eigenvalues", 7645.5004, 27509.282),
    "geometric_mean": ("g_mean", 64.2145, 188.5902),
    "harmonic_mean": ("h_mean", 59.7798, 173.5146),
    "interquartile_range": ("iq_range", 39.9298, 133.6699),
    "leaf_depth": ("leaves_branch", 3.75, 0.7538),
    "leaf_share": ("leaves_corrob", 0.0833, 0.1266),
    "leaves_per_class": ("leaves_per_class", 0.3333, 0.1667),
    "maximum": ("max", 148.29, 462.2572),
    "mean": ("mean", 69.1337, 205.4001),
    "median": ("median", 63.315, 185.2239),
    "median_deviation": ("mad", 25.0799, 82.7636),
    "minimum": ("min", 28.9708, 77.1979),
    "node_depth": ("tree_depth", 2.9565, 1.2605),
    "nodes_per_level": ("nodes_per_level", 2.2, 1.3038),
    "range": ("range", 119.3192, 386.1771),
    "sparsity": ("sparsity", 0.0062, 0.0055),
    "stddev": ("sd", 26.1778, 86.8346),
    "tree_imbalance": ("tree_imbalance", 0.2389, 0.1731),
    "tree_shape": ("tree_shape", 0.2865, 0.0851),
    "trimmed_mean": ("t_mean", 65.0711, 191.5711),
    "variance": ("var", 7645.5004, 27498.7603),
}
PYMFE_FEATURES = {
    "class_entropy": ("class_ent", 1.5668),
    "correlated_share": ("nr_cor_attr", 0.1795),
    "discriminant_functions": ("nr_disc", 2),
    "f3": ("f3.mean", 0.1533),
    "f4": ("f4.mean", 0),
    "gravity": ("gravity", 110.6106),
    "l2": ("l2.mean", 0),
    "nodes_per_attribute": ("nodes_per_attr", 0.8462),
    "nodes_per_row": ("nodes_per_inst", 0.0618),
    "normalised_class_entropy": ("c1", 0.9886),
    "pillai_trace": ("p_trace", 1.7058),
    "tree_leaves": ("leaves", 12),
    "tree_nodes": ("nodes", 11),
    "wilks_lambda": ("w_lambda", 0.0193),
    "with_outliers_share": ("nr_outliers / nr_attr", 7 / 13),
}


def test_agrees_with_pymfe_where_the_definition_is_the_same(monkeypatch):
    # pymfe grows one plain tree.
    monkeypatch.setattr("datagen.metafeatures.trees.TREE_COUNT", 1)
    monkeypatch.setattr("datagen.metafeatures.trees.PERTURBATION", 0)
    wine = load_wine(as_frame=True).frame
    actual = datagen.describe(wine, groups="all")
    for name, (pymfe_name, mean, sd) in PYMFE_MEASURES.items():
        assert [actual[f"mean_{name}"], actual[f"sd_{name}"]] == pytest.approx([mean, sd], abs=5e-5), (
            pymfe_name
        )
    for name, (pymfe_name, value) in PYMFE_FEATURES.items():
        assert actual[name] == pytest.approx(value, abs=5e-5), pymfe_name
    logs = datagen.describe(wine, features="log_leaf_homogeneity", summaries="none")
    assert (2**logs).mean() == pytest.approx(46.1333, abs=5e-5), "leaves_homo"


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("iris", [0.59, 0.07, 2.23]),
        ("ecoli", [0.18, 3.59, 54.19]),
        ("yeast", [0.09, 2.91, 31.56]),
        ("wine", [0.30, 0.35, 2.97]),
    ],
)
def test_published_correlation_skewness_and_kurtosis(shared, name, published):
    features = ["mean_abs_correlation", "mean_skewness", "mean_kurtosis"]
    actual = datagen.describe(shared / f"data/natural/{name}.arff", features=features)
    assert actual.tolist() == pytest.approx(published, abs=0.005)


@pytest.mark.slow
def test_openml_qualities(shared):
    published = pd.read_csv(shared / "data/metadata/openml-qualities.csv", index_col="file")
    assert len(published) > 40
    for file, expected in published.drop(columns="openml_id").iterrows():
        frame = datagen.read(shared / "data/natural" / file)
        # The published figures include identifier columns.
        actual = datagen.describe(frame, groups="openml", keep=frame.columns)
        np.testing.assert_allclose(actual[expected.index], expected, rtol=1e-8, atol=1e-12, err_msg=file)


def test_openml_quartiles(shared):
    scenario = datagen.read(shared / "data/metadata/OPENML-WEKA-2017/feature_values.arff")
    cmc = (
        scenario[scenario["NumberOfInstances"] == 1473]
        .filter(regex="Quartile.*(Entropy|Information)")
        .iloc[0]
    )
    actual = datagen.describe(shared / "data/natural/cmc.arff", groups="openml")
    assert len(cmc) == 6
    np.testing.assert_allclose(actual[cmc.index], cmc, atol=1e-6)
