"""Every numeric attgen type, compared with SciPy."""

import numpy as np
import pytest
from scipy import stats

from datagen.attgens.element import TYPES
from datagen.attgens.numeric import FAMILIES
from datagen.attgens.rows import RowBatch
from datagen.streams import generate_uniforms
from tests.specs import load_dataset, sample_dataset

# A value in braces is also tried as a per-row expression.
CASES = [
    ('type="normal" mean="{3}" stddev="{2}"', stats.norm(3, 2)),
    ('type="uniform" min="{-1}" max="{3}"', stats.uniform(-1, 4)),
    ('type="integer" min="{-2}" max="{6}"', stats.randint(-2, 7)),
    ('type="lognormal" mu="{1}" sigma="{.5}"', stats.lognorm(0.5, scale=np.e)),
    ('type="gamma" shape="{2}" scale="{40}"', stats.gamma(2, scale=40)),
    ('type="gamma" shape="{.05}"', stats.gamma(0.05)),
    ('type="gamma" shape="{1e5}"', stats.gamma(1e5)),
    ('type="weibull" shape="{1.5}" scale="{10}"', stats.weibull_min(1.5, scale=10)),
    ('type="pareto" shape="{3}" scale="{2}"', stats.pareto(3, scale=2)),
    ('type="exponential" mean="{3}"', stats.expon(scale=3)),
    ('type="poisson" mean="{2.5}"', stats.poisson(2.5)),
    ('type="poisson" mean="{1e5}"', stats.poisson(1e5)),
    ('type="beta" alpha="{2}" beta="{5}"', stats.beta(2, 5)),
    ('type="beta" alpha="{.3}" beta="{.9}"', stats.beta(0.3, 0.9)),
    ('type="student" df="{3}"', stats.t(3)),
    ('type="binomial" trials="{12}" p="{.3}"', stats.binom(12, 0.3)),
    ('type="binomial" trials="{5000}" p="{.999}"', stats.binom(5000, 0.999)),
    ('type="zipf" exponent="{3.5}"', stats.zipf(3.5)),
    ('type="scipy" dist="skewnorm" args="{4};scale={2};loc=10"', stats.skewnorm(4, 10, 2)),
    ('type="scipy" dist="nbinom" args="{5};{.3}"', stats.nbinom(5, 0.3)),
    ('type="empirical" quantiles="0;1;3;7"', stats.rv_histogram(([1, 1, 1], [0, 1, 3, 7]), density=False)()),
    ('type="normal" mean="{1}" min="{0}" max="{2.5}"', stats.truncnorm(-1, 1.5, loc=1)),
    ('type="normal" min="{10}"', stats.truncnorm(10, np.inf)),
    ('type="exponential" max="{2}"', stats.truncexpon(2)),
    ('type="zipf" exponent="{1.5}" max="{30}"', stats.zipfian(1.5, 30)),
    ('type="zipf" exponent="{1}" max="{500}"', stats.zipfian(1, 500)),
    ('type="zipf" exponent="{.4}" max="{5}"', stats.zipfian(0.4, 5)),
    ('type="zipf" exponent="{0}" min="{3}" max="{90}"', stats.randint(3, 91)),
]
U = np.append(generate_uniforms(("test",), 0, 400), [1e-6, 1 - 1e-6])


def create_generator_and_rows(attrs, per_row=False, size=U.size):
    attrs = attrs.replace("{", "zero + " if per_row else "").replace("}", "")
    spec = load_dataset(
        '<attgen attname="zero" type="constant" value="0"/>', f'<attgen attname="x" {attrs}/>'
    )
    return spec.model.graph["x"].generator, RowBatch(size, lambda _: np.zeros(size))


def test_every_family_has_a_case():
    assert (
        {family.__name__.lower() for family in FAMILIES}
        <= {attrs.split('"')[1] for attrs, _ in CASES}
        <= set(TYPES)
    )


@pytest.mark.parametrize("per_row", [False, True])
@pytest.mark.parametrize(("attrs", "reference"), CASES, ids=[attrs for attrs, _ in CASES])
def test_quantile_cdf_probability_and_moments(attrs, reference, per_row):
    generator, rows = create_generator_and_rows(attrs, per_row)
    x = reference.ppf(U)
    log_probability = reference.logpmf if hasattr(reference.dist, "pmf") else reference.logpdf
    with np.errstate(all="ignore"):
        assert generator.quantile(U, rows) == pytest.approx(x, rel=1e-8, abs=0 if x.min() > 0 else 1e-9)
        assert generator.cdf(x, rows) == pytest.approx(reference.cdf(x), abs=1e-9)
        assert generator.log_probability(x, rows) == pytest.approx(log_probability(x), abs=1e-8)
        mean, variance = generator.compute_moments(rows)
        assert mean == pytest.approx(reference.mean(), rel=1e-6)
        assert variance == pytest.approx(reference.var(), rel=1e-6)
        if np.isfinite(below_support := reference.support()[0] - 1):
            outside = np.full(rows.size, float(below_support))
            assert (generator.cdf(outside, rows) == 0).all()
            assert (generator.log_probability(outside, rows) == -np.inf).all()


@pytest.mark.parametrize("combinator", ["combi", "transition"])
@pytest.mark.parametrize("name", TYPES)
def test_every_type_nests_and_follows_its_own_cdf(name, combinator):
    child = TYPES[name].example
    parent = 'parent="x" cuts="0"' if combinator == "transition" else ""
    spec = load_dataset(
        '<attgen attname="x" type="normal"/>',
        f'<attgen attname="y" type="{combinator}" {parent}>{child * 2}</attgen>',
    )
    block, generator = spec.sample_block(0, 5000, 5000), spec.model.graph["y"].generator
    with np.errstate(all="ignore"):
        mass = np.exp(generator.log_probability(block["y"], block, -2000))
        transformed = generator.cdf(block["y"], block) - mass * generate_uniforms(("jitter",), 0, 5000)
    assert stats.kstest(transformed, "uniform").pvalue > 1e-4


def test_rounding_respects_bounds_without_clipping():
    x = sample_dataset(
        '<attgen attname="x" type="normal" min="-1.3" max="1.8" decimals="0"/>', rows=100_000
    ).x
    masses = np.diff(stats.norm.cdf([-1.3, -0.5, 0.5, 1.5]))
    assert x.value_counts(normalize=True).sort_index().to_dict() == pytest.approx(
        dict(zip([-1, 0, 1], masses / masses.sum(), strict=True)), abs=0.005
    )
    generator, rows = create_generator_and_rows('type="normal" min="-1.3" max="1.8" decimals="0"', size=3)
    assert np.exp(generator.log_probability(np.array([-1.0, 0, 1]), rows)) == pytest.approx(
        masses / masses.sum()
    )


def test_a_mixtures_bounds_truncate_each_child():
    children = (
        '<attgen probability=".5" type="normal" mean="-3"/><attgen probability=".5" type="normal" mean="5"/>'
    )
    x = sample_dataset(f'<attgen attname="x" type="combi" min="0">{children}</attgen>', rows=20_000).x
    low, high = stats.truncnorm(3, np.inf, loc=-3), stats.truncnorm(-5, np.inf, loc=5)
    assert stats.kstest(x, lambda x: (low.cdf(x) + high.cdf(x)) / 2).pvalue > 0.001


@pytest.mark.parametrize("shift", ["0", "0 * z"])
@pytest.mark.parametrize("second", ['type="constant" value="1"', 'type="normal" mean="4" stddev=".01"'])
def test_latent_takes_a_mixtures_true_quantile(second, shift):
    children = f'<attgen probability=".7" type="normal" mean="{shift}"/><attgen probability=".3" {second}/>'
    frame = sample_dataset(
        '<attgen attname="z" type="normal"/>',
        f'<attgen attname="x" type="combi" latent="z">{children}</attgen>',
    )
    is_atom = (frame.x == 1).to_numpy()
    cdf = 0.7 * stats.norm.cdf(frame.x) + 0.3 * (
        frame.x >= 1 if "constant" in second else stats.norm(4, 0.01).cdf(frame.x)
    )
    assert cdf[~is_atom].tolist() == pytest.approx(stats.norm.cdf(frame.z)[~is_atom], abs=1e-8)
    assert is_atom.mean() == pytest.approx(0.3 * ("constant" in second), abs=0.05)


def test_identically_declared_columns_are_independent():
    frame = sample_dataset('<attgen attname="x" count="20" type="normal"/>', rows=20_000, seed=0)
    assert abs(frame.corr().to_numpy() - np.eye(20)).max() < 0.03


@pytest.mark.parametrize("per_row", [False, True])
@pytest.mark.parametrize("mean", [0.3, 3, 30])
def test_moments_of_a_rounded_value(mean, per_row):
    generator, rows = create_generator_and_rows(
        f'type="exponential" mean="{{{mean}}}" decimals="0"', per_row, size=2
    )
    k = np.arange(2000)
    masses = np.diff(stats.expon(scale=mean).cdf(np.append(k, 2000) - 0.5))
    with np.errstate(all="ignore"):
        moments = generator.compute_moments(rows)
    assert moments[0] == pytest.approx(k @ masses, rel=2e-4)
    assert moments[1] == pytest.approx(k**2 @ masses - (k @ masses) ** 2, rel=2e-4)


def test_latent_is_accurate_in_both_tails():
    frame = sample_dataset(
        '<attgen attname="z" type="normal" stddev="5"/>', '<attgen attname="x" type="normal" latent="z"/>'
    )
    assert frame.x.tolist() == pytest.approx(frame.z.tolist())
