import numpy as np
import pandas as pd
import pytest
from scipy import stats

import datagen
from datagen.attgens.nominal import Categorical
from tests.specs import load_dataset, sample_dataset


def test_the_published_examples(shared):
    x = datagen.load(shared / "specs/mixture.xml").sample().att1
    assert (x.mean(), x.var()) == pytest.approx((0.075, 3.122875), abs=0.05)
    probabilities = (
        datagen.load(shared / "specs/transition.xml").sample().att2.value_counts(normalize=True, sort=False)
    )
    assert probabilities.tolist() == pytest.approx([0.33, 0.10, 0.20, 0.09, 0.28], abs=0.005)


@pytest.mark.parametrize(
    ("row_count", "probabilities", "counts"),
    [
        (30, ".1;.2;.7", [3, 6, 21]),
        (10, ".333;.333;.333", [4, 3, 3]),
        (100_001, ".5;0;.5", [50_001, 0, 50_000]),
    ],
)
def test_exact_counts(row_count, probabilities, counts):
    column = sample_dataset(
        f'<attgen type="fixedprob" cardinality="3" probs="{probabilities}" exact="true"/>', rows=row_count
    ).att1
    assert column.value_counts(sort=False).tolist() == counts


def test_exact_columns_are_shuffled_independently():
    frame = sample_dataset('<attgen count="2" type="fixedprob" cardinality="5" exact="true"/>', rows=50_000)
    for other in (frame.att2, frame.att1.shift(1), frame.index // 500, frame.index % 224):
        assert stats.chi2_contingency(pd.crosstab(frame.att1, other)).pvalue > 0.001


def test_several_parents_vary_last_fastest_and_cuts_close_on_the_right():
    frame = sample_dataset(
        '<attgen attname="y" type="transition" parent="a;n" cuts="1;2">',
        '<repeat count="6" as="j"><attgen type="constant" value="${j}"/></repeat></attgen>',
        '<attgen attname="a" type="fixedprob" values="p;q"/>',
        '<attgen attname="n" type="integer" min="1" max="3"/>',
        '<attgen attname="d" type="discretize" parent="n" cuts="1;2"/>',
    )
    assert (frame.y == 3 * (frame.a == "q") + frame.n).all()
    assert (frame.d.cat.codes == frame.n - 1).all()
    assert list(frame.d.cat.categories) == ["(-inf,1]", "(1,2]", "(2,inf)"]


def test_when_selects_a_child_and_labels_are_the_union():
    frame = sample_dataset(
        '<attgen attname="a" type="fixedprob" values="A;B;C"/>',
        '<attgen attname="y" type="transition" parent="a">',
        '<attgen when="C;A" type="constant" value="n/a"/>',
        '<attgen when="B" type="combi" values="u;v"><attgen type="fixedprob" probs="0;1"/></attgen></attgen>',
    )
    assert list(frame.y.cat.categories) == ["n/a", "u", "v"]
    assert frame.y.tolist() == np.where(frame.a == "B", "v", "n/a").tolist()


def test_probabilities_may_vary_by_row():
    frame = sample_dataset(
        '<attgen attname="p" type="uniform"/>',
        '<attgen attname="y" type="fixedprob" values="no;yes" probabilities="1 - p;p"/>',
        rows=50_000,
    )
    assert frame.p[frame.y == "yes"].mean() == pytest.approx(2 / 3, abs=0.005)


def test_a_thousand_fixedprob_branches_are_one_table():
    spec = load_dataset(
        '<attgen attname="a" type="fixedprob" cardinality="1000"/>',
        '<attgen attname="y" type="transition" parent="a" values="u;v"><repeat count="1000" as="j">',
        '<attgen type="fixedprob" weights="${j % 2};${1 - j % 2}"/></repeat></attgen>',
    )
    frame = spec.sample()
    assert isinstance(spec.model.graph["y"].generator, Categorical)
    assert (frame.y.cat.codes == frame.a.cat.codes % 2).all()
