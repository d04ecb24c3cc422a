import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import datagen
from datagen.truth.summary import get_truth
from tests.specs import get_error_message, load_dataset, sample_dataset

NORMALS = '<attgen attname="x" count="8" type="normal"/>'
INPUTS = {
    "mixed scales": '<attgen attname="big" count="2" type="normal" mean="1e5" stddev="3e3"/>'
    '<attgen attname="tiny" count="2" type="lognormal" mu="-7" sigma=".5"/>'
    '<attgen attname="c" type="fixedprob" cardinality="4"/><attgen attname="n" type="poisson" mean="2"/>',
    "nominal": '<attgen attname="c" count="4" type="fixedprob" cardinality="3"/>',
}
RANDOM_TYPES = [
    '"tree"',
    '"tree" depth="2"',
    '"rules"',
    '"linear"',
    '"neural" layers="16;8"',
    '"rbf"',
    '"parity"',
    '"combi"',
]
RANDOM_TYPES += ['"combi" mode="region"']
BITS = '<attgen attname="b" count="2" type="fixedprob" values="0;1"/>'


def compute_proportions(column):
    return column.value_counts(normalize=True, sort=False).tolist()


@pytest.mark.parametrize("inputs", INPUTS)
@pytest.mark.parametrize("concept_type", RANDOM_TYPES)
def test_declared_outcomes_hold_on_independent_rows(concept_type, inputs):
    def load_spec(outcomes):
        return load_dataset(
            INPUTS[inputs], f'<concept attname="y" type={concept_type} {outcomes}/>', rows=200_000, seed=5
        )

    assert compute_proportions(load_spec('balance=".7;.3"').sample().y) == pytest.approx([0.7, 0.3], abs=0.01)
    noisy = load_spec('balance=".5;.3;.2" bayeserror=".2"')
    y, truth = noisy.sample().y, noisy.sample_truth()
    assert compute_proportions(y) == pytest.approx([0.5, 0.3, 0.2], abs=0.01)
    assert (truth.filter(regex="^p_").to_numpy().argmax(axis=1) != y.cat.codes).mean() == pytest.approx(
        0.2, abs=0.01
    )
    regression = load_spec('task="regression" r2=".7"')
    y = regression.sample().y
    assert 1 - ((y - regression.sample_truth()["mean"]) ** 2).mean() / y.var() == pytest.approx(0.7, abs=0.01)


@pytest.mark.parametrize("concept_type", ["tree", "linear"])
def test_rare_class_proportion_is_within_ten_percent(concept_type):
    spec = load_dataset(
        '<attgen count="3" type="normal"/>',
        f'<concept type="{concept_type}" balance=".999;.001"/>',
        rows=5_000_000,
    )
    assert spec.sample_table().columns[-1].values.mean() == pytest.approx(0.001, rel=0.1)


@pytest.mark.parametrize("concept_type", RANDOM_TYPES)
def test_output_depends_on_exactly_the_relevant_inputs(concept_type):
    spec = load_dataset(NORMALS, f'<concept type={concept_type} relevant="3" balance=".5;.5"/>')
    assert spec.truth.bayes_error == 0
    assert spec.truth.relevant == tuple(spec.truth.concept["attributes"])
    block, concept = spec.sample_block(0, 5000, 5000), spec.model.graph["class"].generator
    influential_names = [
        name
        for name in spec.sample(0).columns[:-1]
        if (concept.draw(block.with_values({name: block[name][::-1]})) != block["class"]).any()
    ]
    assert tuple(influential_names) == spec.truth.relevant
    assert len(influential_names) == 3


def test_position_does_not_reveal_the_relevant_inputs():
    parent_sets = [
        load_dataset(NORMALS, '<concept type="parity" relevant="2"/>', seed=seed).model.graph["class"].parents
        for seed in range(40)
    ]
    assert len({name for names in parent_sets for name in names}) == 8


def test_scale_does_not_reveal_the_relevant_inputs():
    frame = sample_dataset(NORMALS, '<concept type="linear" relevant="2"/>')
    assert frame.drop(columns="class").equals(sample_dataset(NORMALS))


@pytest.mark.parametrize("seed", range(10))
def test_no_class_is_empty(seed):
    for inputs in (NORMALS, BITS):
        assert (
            min(
                compute_proportions(
                    sample_dataset(inputs, '<concept type="tree" depth="2" classes="3"/>', seed=seed)["class"]
                )
            )
            > 0.1
        )


@pytest.mark.parametrize(
    ("concept", "expected"),
    [
        (
            '<concept type="tree"><split if="x > 0"><leaf value="c2"/><split '
            'if="c == \'b\'"><leaf value="c2"/>'
            '<leaf value="c1"/></split></split></concept>',
            lambda x, b: (x > 0) | b,
        ),
        (
            '<concept type="rules"><rule if="x &lt;= 0" value="c1"/><rule if="log(x) > 0" value="c2"/>'
            '<rule value="c1"/></concept>',
            lambda x, b: x > 1,
        ),
        ('<concept type="linear" weights="2;0;-1" bias=".5"/>', lambda x, b: 2 * x - b + 0.5 > 0),
        ('<concept type="linear" inputs="x" weights="row - 499.5"/>', lambda x, b: x * (x.index - 499.5) > 0),
        (
            '<concept type="neural" activation="relu"><layer><unit '
            'weights="1;0;0"/><unit weights="-1;0;1"/></layer>'
            '<layer><unit weights="1;1" bias="-.7"/></layer></concept>',
            lambda x, b: x.clip(0) + (b - x).clip(0) > 0.7,
        ),
        (
            '<concept type="rbf" scales="2;1"><centroid at="0;a" '
            'value="c1"/><centroid at="3;b" value="c2"/></concept>',
            lambda x, b: ((x - 3) / 2) ** 2 + ~b < (x / 2) ** 2 + b,
        ),
        (
            '<concept type="rbf" task="regression" radius="2"><centroid at="1;a" value="3"/></concept>',
            lambda x, b: 3 * np.exp(-((x - 1) ** 2 + b) / 8),
        ),
        (
            '<concept type="parity"><bit if="x > 0"/><bit if="c == \'b\'"/></concept>',
            lambda x, b: (x > 0) ^ b,
        ),
        ("<concept type=\"formula\" expr=\"where(x > 1, 'yes', 'no')\"/>", lambda x, b: x <= 1),
        (
            '<concept type="combi" task="regression"><concept type="formula" expr="x" weight="2"/>'
            '<concept type="formula" expr="1"/></concept>',
            lambda x, b: 2 * x + 1,
        ),
        (
            '<concept type="combi"><concept where="c == \'b\'" type="formula" expr="x > 0"/>'
            '<concept type="linear" inputs="x" weights="-1"/></concept>',
            lambda x, b: (x > 0) == b,
        ),
    ],
)
def test_explicit_concept_matches_its_formula(concept, expected):
    frame = sample_dataset(
        '<attgen attname="x" type="normal"/><attgen attname="c" type="fixedprob" values="a;b"/>', concept
    )
    actual = frame["class"] if "regression" in concept else frame["class"].cat.codes
    assert actual.tolist() == pytest.approx(expected(frame.x, frame.c == "b").astype(float).tolist())


@pytest.mark.parametrize("width", [1, 4000])
def test_drift(width):
    stages = '<concept type="formula" expr="0"/><concept type="formula" expr="1"/>'
    spec = load_dataset(f'<concept type="combi" at="5000" width="{width}">{stages}</concept>', rows=10_000)
    ramp = np.clip((np.arange(10_000) + 0.5 - 5000) / width + 0.5, 0, 1)
    assert spec.sample_truth().clean_p_c2.tolist() == pytest.approx(ramp)
    assert spec.sample()["class"].cat.codes.to_numpy().reshape(10, -1).mean(axis=1) == pytest.approx(
        ramp.reshape(10, -1).mean(axis=1), abs=0.05
    )
    assert spec.truth.clean_bayes_error == pytest.approx(np.minimum(ramp, 1 - ramp).mean(), abs=0.001)
    assert spec.truth.bayes_error == pytest.approx(0.5, abs=0.005)
    assert get_truth(spec, 2000).class_shares == {"c1": 1, "c2": 0}


def test_each_stage_of_a_drift_meets_the_outcomes_on_its_own_rows():
    inputs = '<attgen attname="x" count="3" type="normal" mean="row / 100000"/>'
    y = sample_dataset(inputs, '<concept type="combi" at="100000" balance=".8;.2"/>', rows=200_000)["class"]
    assert compute_proportions(y[:100_000]) + compute_proportions(y[100_000:]) == pytest.approx(
        [0.8, 0.2] * 2, abs=0.01
    )


def test_default_inputs_exclude_descendants():
    spec = load_dataset(
        '<attgen attname="echo" type="normal" mean="position(class)"/>', '<concept type="linear"/>', NORMALS
    )
    assert len(spec.model.graph["class"].parents) == 8
    assert list(spec.sample())[-1] == "class"


def test_learner_error_is_at_least_the_bayes_error():
    spec = load_dataset(NORMALS, '<concept type="tree" depth="3" bayeserror=".15"/>', rows=30_000)
    train, test = spec.sample(), spec.sample(100_000, sample=1)
    learner = DecisionTreeClassifier(min_samples_leaf=100, random_state=0).fit(
        train.iloc[:, :-1], train["class"]
    )
    assert -0.004 < 1 - learner.score(test.iloc[:, :-1], test["class"]) - spec.truth.bayes_error < 0.03


def test_error_reports_a_feasible_range():
    concept = '<concept type="parity" balance=".7;.3" bayeserror="{}"/>'
    min_error, max_error = map(
        float, get_error_message(BITS, concept.format(0.05)).split("allow ")[1].split(";")[0].split(" to ")
    )
    assert (min_error, max_error) == pytest.approx((0.2, 0.3), abs=0.005)
    for error in (min_error, max_error):
        assert load_dataset(BITS, concept.format(error)).truth.bayes_error == pytest.approx(error, abs=0.005)


@pytest.mark.parametrize(
    ("concept", "expected_message"),
    [
        ('type="linear" balance=".75;.25" bayeserror=".3"', " to 0.250"),
        ('type="tree" depth="1" classes="3"', "depth from 2"),
        ('type="tree" classes="5"', "at most 4"),
        ('type="linear" relevant="3"', "1 to 2"),
        ('type="linear" classes="3" balance=".5;.5"', "2 numbers for 3 classes"),
        ('type="linear" r2=".5"', "regression"),
        ('type="linear" weights="1;2"', "4 are needed"),
        ('type="linear" depth="2"', "does not take depth"),
        ('type="linear" balance="1;0"', "too rare"),
        ('type="formula" expr="2"', "from 0 to 1"),
        ('type="formula" expr="1" task="regression" r2=".5"', "constant"),
    ],
)
def test_infeasible_concepts_are_rejected(concept, expected_message):
    message = get_error_message(BITS, f"<concept {concept}/>")
    assert message.startswith("<text>:3: ")
    assert expected_message in message


def test_a_variant_keeps_the_concept_and_scalings(tmp_path):
    spec = load_dataset(
        '<param name="shift" value="0"/><attgen attname="x" type="normal" '
        'mean="${shift}" stddev="${1 + shift}"/>',
        '<concept type="linear" balance=".5;.5"/><noise attributes="x" stddev=".5"/>',
        '<variant name="test" set="shift=2" rows="20000"/><variant name="same"/>',
    )
    variant = spec.variants["test"]
    base, clean = spec.sample_truth(), variant.sample_truth()
    upper_label = base["class"][base.x.idxmax()]
    assert ((clean["class"] == upper_label) == (clean.x > 0)).mean() > 0.99
    assert clean.x.mean() == pytest.approx(2, abs=0.1)
    assert (variant.sample().x - clean.x).std() == pytest.approx(0.5, abs=0.01)
    assert variant.truth.class_shares[upper_label] == pytest.approx(0.7475, abs=0.01)
    assert abs(spec.variants["same"].sample().x.corr(spec.sample().x)) < 0.1
    assert datagen.load(spec.expanded).variants["test"].sample().equals(variant.sample())
    spec.build(tmp_path / "a.csv", rows=10)
    assert [len((tmp_path / f"a.{name}.csv").read_text().splitlines()) for name in spec.variants] == [
        20_001,
        11,
    ]


def test_a_variant_without_effect_is_rejected():
    concept = '<param name="t" value="0"/><concept type="formula" expr="x1 > ${t}"/>'
    assert "only changes a concept" in get_error_message(NORMALS, concept, '<variant name="v" set="t=1"/>')
