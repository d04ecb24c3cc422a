import json
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

import datagen
from datagen.errors import DatagenError


def load_network(seed=0, extra="", **attrs):
    attribute_text = " ".join(f'{name}="{value}"' for name, value in attrs.items())
    return datagen.load(f'<dataset seed="{seed}">{extra}\n<bayesnet {attribute_text}/></dataset>')


def get_edges(spec):
    return [(parent, name) for name, attribute in spec.model.graph.items() for parent in attribute.parents]


def sample_columns(spec, row_count):
    return {column.name: column.values for column in spec.sample_table(row_count).columns}


def sample_binned_columns(spec, row_count):
    return {
        name: column
        if spec.model.graph[name].labels
        else stats.rankdata(column).astype(int) * 8 // (row_count + 1)
        for name, column in sample_columns(spec, row_count).items()
    }


@pytest.mark.parametrize(
    ("node_count", "edge_count", "max_parents"), [(30, 45, 2), (12, 30, 3), (6, 15, 9), (5, 0, 0), (1, 0, 3)]
)
def test_edges_and_maxparents_hold(node_count, edge_count, max_parents):
    for seed in range(3):
        spec = load_network(
            seed, attributes=node_count, edges=edge_count, maxparents=max_parents, skewed=0.3, multimodal=0.3
        )
        assert len(get_edges(spec)) == edge_count
        assert max(len(attribute.parents) for attribute in spec.model.graph.values()) <= max_parents
        assert list(spec.sample(5).columns) == [f"x{number + 1}" for number in range(node_count)]


def test_edges_connect_all_pairs_of_node_types():
    spec = load_network(attributes=20, edges=40, numeric=0.4, cardinality="2;5", prefix="my v")
    labels = {name: attribute.labels for name, attribute in spec.model.graph.items()}
    assert {name for name in labels if labels[name] is None} == {f"my v{number}" for number in range(1, 9)}
    assert {len(node_labels) for node_labels in labels.values() if node_labels} == {2, 5}
    assert len({(labels[parent] is None, labels[child] is None) for parent, child in get_edges(spec)}) == 4


@pytest.mark.parametrize("numeric", [0, 0.5, 1])
def test_mutual_information_increases_with_strength(numeric):
    means = []
    for strength in np.linspace(0, 1, 6):
        spec = load_network(
            attributes=20, edges=25, numeric=numeric, strength=strength, multimodal=0.2, skewed=0.2
        )
        data = sample_binned_columns(spec, 5000)
        means.append(
            np.mean([mutual_info_score(data[parent], data[child]) for parent, child in get_edges(spec)])
        )
    assert means[0] < 0.007
    assert all(later > earlier + 0.02 for earlier, later in pairwise(means))


def test_strength_1_nearly_determines_a_node():
    spec = load_network(attributes=20, edges=30, numeric=0, strength=1)
    frame = spec.sample(5000)
    accuracies = [
        frame.value_counts([*attribute.parents, name])
        .groupby(list(attribute.parents), observed=True)
        .max()
        .sum()
        / 5000
        for name, attribute in spec.model.graph.items()
        if attribute.parents
    ]
    assert np.mean(accuracies) > 0.9


def test_strength_is_the_explained_variance():
    spec = load_network(attributes=15, edges=15, numeric=1, nonlinear=0, strength=0.6)
    data = sample_columns(spec, 20_000)
    for name, attribute in spec.model.graph.items():
        if attribute.parents:
            design = np.column_stack([np.ones(20_000), *(data[parent] for parent in attribute.parents)])
            residual = np.linalg.lstsq(design, data[name])[1][0] / 20_000
            assert 1 - residual / data[name].var() == pytest.approx(0.6, abs=0.04)


def test_nonlinear_links_have_low_linear_correlation():
    spec = load_network(attributes=30, edges=29, maxparents=1, numeric=1, nonlinear=1, strength=1)
    data, bins = sample_columns(spec, 3000), sample_binned_columns(spec, 3000)
    assert (
        np.mean([np.corrcoef(data[first], data[second])[0, 1] ** 2 for first, second in get_edges(spec)])
        < 0.7
    )
    assert min(mutual_info_score(bins[first], bins[second]) for first, second in get_edges(spec)) > 0.4


@pytest.mark.parametrize("numeric", [0, 1])
def test_variance_and_position_are_independent_of_the_causal_order(numeric):
    by_variance, by_position = [], []
    for seed in range(4):
        spec = load_network(seed, attributes=150, edges=200, numeric=numeric, skewed=0.3, multimodal=0.3)
        variances = {name: column.var() for name, column in sample_columns(spec, 2000).items()}
        by_variance += [variances[parent] < variances[child] for parent, child in get_edges(spec)]
        by_position += [int(parent[1:]) < int(child[1:]) for parent, child in get_edges(spec)]
    assert np.mean(by_variance) == pytest.approx(0.5, abs=0.06)
    assert np.mean(by_position) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("strength", [0, 0.9])
def test_skewed_and_multimodal_marginals(strength):
    def sample_values(**attrs):
        return sample_columns(
            load_network(attributes=10, numeric=1, nonlinear=0, strength=strength, **attrs), 20_000
        ).values()

    def is_multimodal(column):
        counts = np.histogram(column, 30)[0]
        peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
        return ((counts < peaks / 2) & (peaks > 300)).any()

    assert sum(stats.skew(column) > 1 for column in sample_values(skewed=0.3)) == 3
    assert all(map(is_multimodal, sample_values(multimodal=1)))
    assert not any(map(is_multimodal, sample_values()))


def test_nodes_are_independent_of_their_non_descendants_given_their_parents():
    spec = load_network(attributes=12, edges=16, numeric=1, nonlinear=0)
    data = sample_columns(spec, 50_000)
    precision = np.linalg.inv(np.corrcoef(list(data.values())))
    moral = nx.moral_graph(nx.DiGraph(get_edges(spec)))
    for (i, first), (j, second) in ((a, b) for a in enumerate(data) for b in enumerate(data) if a < b):
        if not moral.has_edge(first, second):
            assert abs(precision[i, j]) / np.sqrt(precision[i, i] * precision[j, j]) < 0.02


def test_the_expanded_spec_builds_the_same_rows():
    spec = load_network(attributes=25, edges=50, skewed=0.3, multimodal=0.3, cardinality="2;20", hidden="x2*")
    assert "<bayesnet" not in spec.expanded
    assert len(spec.sample(1).columns) == 18
    assert datagen.load(spec.expanded).sample().equals(spec.sample())


def test_values_are_stable_under_unrelated_and_small_edits():
    frame = load_network(attributes=10).sample()
    extended_frame = load_network(extra='<bayesnet attributes="10" prefix="y"/>', attributes=10).sample()
    assert extended_frame[frame.columns].equals(frame)
    assert (extended_frame["y1"] != extended_frame["x1"]).all()
    assert (load_network(attributes=10, strength=0.701).sample()["x10"] != frame["x10"]).mean() < 0.01
    assert set(get_edges(load_network(attributes=10, edges=8))) < set(
        get_edges(load_network(attributes=10, edges=9))
    )


def test_the_manifest_contains_the_graph(tmp_path):
    spec = load_network(attributes=8, edges=11, hidden="x3")
    spec.build(tmp_path / "net.csv")
    manifest = json.loads((tmp_path / "net.csv.json").read_text())
    nodes = manifest["attributes"] + manifest["hidden"]
    assert {(parent, attribute["name"]) for attribute in nodes for parent in attribute["parents"]} == set(
        get_edges(spec)
    )


@pytest.mark.parametrize(
    ("attrs", "message"),
    [
        ({"attributes": 5, "edges": 8, "maxparents": 2}, "<text>:2: .*at most 7 edges"),
        ({"attributes": 5, "skewed": 0.6, "multimodal": 0.6}, "sum to 1.2"),
        ({"attributes": 5, "strength": 2}, "from 0 to 1"),
        ({"attributes": 5, "cardinality": 1}, "2 or more"),
        ({"attributes": 5, "hidden": "x6"}, "no attribute 'x6'"),
        ({"attributes": 10**6}, "at most 10,000"),
        ({"edges": 5}, "needs attributes"),
        ({"file": "a.bif", "edges": 5}, "for a random network"),
    ],
)
def test_invalid_networks_are_rejected(attrs, message):
    with pytest.raises(DatagenError, match=message):
        load_network(**attrs)


def test_golden_network_for_a_seed():
    spec = load_network(attributes=7, edges=9, skewed=0.25, multimodal=0.25)
    attgens = {attgen.attrs["attname"]: attgen.attrs for attgen in spec.expanded_root.children}
    assert attgens["x4"]["mean"] == "6.689 * x3 + 11.15 * (x6 == 'v1') + 5.577 * (x6 == 'v3') - 5.6332"
    assert (attgens["x1"]["sigma"], attgens["x5"]["probabilities"]) == ("0.3152", "0.4168;0.3163;0.2669")
    assert attgens["x6"]["probabilities"].startswith("sigmoid(3.094 * cos(0.1804 * x2 + 0.0806) + 4.249 * ")
