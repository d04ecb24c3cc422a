import re

import numpy as np
import pytest
from scipy import stats

import datagen
from datagen.errors import DatagenError
from datagen.models.copula import reachable_spearman, spearman_range
from datagen.spec.literals import format_value
from datagen.spec.nodes import Node

MARGINALS = {
    "lognormal": 'type="lognormal" sigma="2"/>',
    "gamma": 'type="gamma" shape=".5" scale="3"/>',
    "underflowing": 'type="gamma" shape=".001" scale="1"/>',
    "piled": 'type="beta" alpha=".01" beta=".01"/>',
    "poisson": 'type="poisson" mean=".7"/>',
    "rounded": 'type="normal" stddev=".6" decimals="0" min="-1"/>',
    "tenths": 'type="exponential" mean=".15" decimals="1"/>',
    "empirical": 'type="empirical" quantiles="0;0;0;1;4;4;10"/>',
    "binary": 'type="fixedprob" values="no;yes" probabilities=".7;.3"/>',
    "nominal": 'type="fixedprob" values="c;never;a;b" probabilities=".2;0;.5;.3"/>',
    "inflated": 'type="combi"><attgen type="constant" value="0" probability=".6"/>'
    '<attgen type="normal" mean="1" probability=".4"/></attgen>',
    "bimodal": 'type="combi" decimals="0"><attgen type="normal"/><attgen type="normal" mean="9"/></attgen>',
    "mixed_labels": 'type="combi" values="a;b;c"><attgen type="constant" value="b"/>'
    '<attgen type="fixedprob"/></attgen>',
}
NORMALS = '<attgen attname="x" count="{}" type="normal"/>'.format


def format_copula(spearman, members):
    return f'<dataset>\n<copula spearman="{format_value(spearman)}">\n{members}</copula></dataset>'


def format_members(*names):
    return "".join(f'<attgen attname="{name}" {MARGINALS[name]}' for name in names)


def create_binary_node(probability, name="b"):
    attrs = {
        "attname": name,
        "type": "fixedprob",
        "values": "0;1",
        "weights": f"{1 - probability};{probability}",
    }
    return Node("attgen", attrs)


def format_binary_members(*probabilities):
    return "".join(
        f'<attgen type="fixedprob" values="0;1" weights="{1 - probability};{probability}"/>'
        for probability in probabilities
    )


def sample_columns(text, row_count=200_000):
    return np.array([column.values for column in datagen.load(text).sample_table(row_count).columns], float)


def measure_spearman(text, row_count=200_000):
    return np.corrcoef(stats.rankdata(sample_columns(text, row_count), axis=1))


def get_upper_triangle(matrix):
    return matrix[np.triu_indices(len(matrix), 1)]


def test_every_pair_of_marginals_has_the_declared_correlation():
    assert (
        abs(get_upper_triangle(measure_spearman(format_copula(0.6, format_members(*MARGINALS)))) - 0.6).max()
        < 0.007
    )


def test_a_matrix_with_negative_and_zero_entries():
    matrix = np.array([[1, -0.5, 0, 0.3], [-0.5, 1, 0.2, -0.4], [0, 0.2, 1, 0.1], [0.3, -0.4, 0.1, 1]])
    assert (
        abs(
            measure_spearman(format_copula(matrix, format_members("inflated", "binary", "gamma", "poisson")))
            - matrix
        ).max()
        < 0.007
    )


def test_marginals_are_preserved():
    gamma, poisson, nominal = sample_columns(
        format_copula(0.7, format_members("gamma", "poisson", "nominal")), 50_000
    )
    assert stats.kstest(gamma, stats.gamma(0.5, scale=3).cdf).pvalue > 0.01
    assert np.bincount(poisson.astype(int))[:4] / 50_000 == pytest.approx(
        stats.poisson(0.7).pmf(range(4)), abs=0.007
    )
    assert np.bincount(nominal.astype(int)) / 50_000 == pytest.approx([0.2, 0, 0.5, 0.3], abs=0.007)


@pytest.mark.parametrize("spearman", [-0.999, -0.4, 0.05, 0.6, 0.9, 0.97, 0.99])
@pytest.mark.parametrize(
    ("members", "closed_form"),
    [
        (NORMALS(2), lambda r: 6 / np.pi * np.arcsin(r / 2)),
        (format_binary_members(0.5, 0.5), lambda r: 2 / np.pi * np.arcsin(r)),
    ],
)
def test_the_latent_correlation_matches_the_closed_forms(spearman, members, closed_form):
    score = datagen.load(format_copula(spearman, members)).expanded_root.children[-1].attrs["latent"]
    latent = float(score.partition("*")[0].replace(" ", ""))
    assert closed_form(latent) == pytest.approx(spearman, abs=0.001)


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_perfect_correlation_is_exact(sign):
    assert measure_spearman(format_copula(sign, format_members("gamma", "lognormal")), 5000)[
        0, 1
    ] == pytest.approx(sign, abs=1e-12)


def test_equicorrelated_members_expand_to_a_short_spec():
    text = format_copula(0.45, NORMALS(60))
    assert len(datagen.load(text).expanded) < 60 * 350
    data = sample_columns(text, 50_000)
    assert abs(data.std(axis=1) - 1).max() < 0.015
    assert abs(get_upper_triangle(np.corrcoef(data)) - 2 * np.sin(0.45 * np.pi / 6)).max() < 0.015


def test_the_expanded_spec_builds_the_same_rows():
    spec = datagen.load(
        format_copula(0.4, format_members(*MARGINALS) + '<attgen attname="a `b`" count="6" type="normal"/>')
    )
    assert "<copula" not in spec.expanded
    assert datagen.load(spec.expanded).sample().equals(spec.sample())


def test_values_are_stable_under_small_edits():
    baseline = sample_columns(format_copula(0.001, NORMALS(8)), 500)
    assert abs(sample_columns(format_copula(-0.001, NORMALS(8)), 500) - baseline).max() < 0.05
    assert (sample_columns(format_copula(0.001, NORMALS(9)), 500)[:8] == baseline).all()


@pytest.mark.parametrize("count", [0, 1])
def test_fewer_than_two_members_are_accepted(count):
    text = format_copula(0.5, NORMALS(count)).replace("</dataset>", '<attgen type="normal"/></dataset>')
    assert len(sample_columns(text, 5)) == count + 1


def test_the_range_of_two_binaries_is_the_range_of_phi():
    assert spearman_range(create_binary_node(0.1), create_binary_node(0.3)) == pytest.approx(
        (-np.sqrt(0.1 * 0.3 / (0.9 * 0.7)), np.sqrt(0.1 * 0.7 / (0.9 * 0.3)))
    )
    assert spearman_range(create_binary_node(0.5), Node("attgen", {"type": "normal"}))[1] == pytest.approx(
        0.75**0.5
    )


@pytest.mark.parametrize(
    ("spearman", "members", "message"),
    [
        (0.9, format_binary_members(0.1, 0.3), "<text>:2: .*att1 and att2 .* from -0.218 to 0.509"),
        (-0.5, NORMALS(5), r"<text>:2: .*no data can have.* from -0.2(39|4) to 1"),
        (-0.5, NORMALS(3), r"a Gaussian copula cannot give.* from -0.48\d to 1"),
        ("1 .9 -.9; .9 1 .9; -.9 .9 1", NORMALS(3), r"<text>:2: .*no data.* x1 and x3 is from 0.63\d to 1"),
        (0.3, NORMALS(1) + '<attgen type="constant" value="1"/>', "from 0 to 0"),
        (1.2, NORMALS(2), "from -1 to 1"),
        ("0,5", NORMALS(2), "with a point"),
        ("1 .5 .5 1", NORMALS(2), "square matrix"),
        ("1 .5; .4 1", NORMALS(2), "symmetric"),
        ("0 .5; .5 0", NORMALS(2), "diagonal"),
        ("1 .5; .5 1", NORMALS(3), "2 rows for 3 attributes"),
        (0.5, NORMALS(1) + '<attgen type="normal" mean="x1"/>', "<text>:3: .*cannot depend on 'x1'"),
        (0.5, NORMALS(1) + '<attgen type="normal" mean="row"/>', "cannot depend on row"),
        (0.5, NORMALS(1) + '<attgen type="normal" latent="1"/>', "the <copula> sets this"),
        (0.5, NORMALS(1) + '<attgen type="fixedprob" cardinality="2" exact="true"/>', "exact counts"),
        (0.5, NORMALS(1001), "limit is 1,000"),
    ],
)
def test_invalid_copulas_are_rejected(spearman, members, message):
    with pytest.raises(DatagenError, match=message):
        datagen.load(format_copula(spearman, members))


def test_bounds_of_a_reported_range_are_feasible():
    members = format_members("binary", "inflated", "gamma", "poisson")
    with pytest.raises(DatagenError) as exc_info:
        datagen.load(format_copula(0.99, members))
    for bound in re.search(r"all pairs can be from (\S+) to (\S+)", str(exc_info.value)).groups():
        assert (
            abs(get_upper_triangle(measure_spearman(format_copula(bound, members))) - float(bound)).max()
            < 0.01
        )


def test_an_infeasible_matrix_has_a_feasible_neighbour():
    probabilities = (0.1, 0.2, 0.3, 0.4)
    one_hot = np.corrcoef(np.repeat(np.eye(4), (1, 2, 3, 4), axis=1))
    with pytest.raises(DatagenError):
        datagen.load(format_copula(one_hot, format_binary_members(*probabilities)))
    nearest = reachable_spearman([create_binary_node(probability) for probability in probabilities], one_hot)
    assert (get_upper_triangle(nearest) < 0).all()
    assert (
        abs(measure_spearman(format_copula(nearest, format_binary_members(*probabilities))) - nearest).max()
        < 0.01
    )
    assert (
        reachable_spearman([create_binary_node(probability) for probability in probabilities], nearest)
        == nearest
    ).all()
