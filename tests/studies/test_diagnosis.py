import json

import pytest

import datagen
from datagen.experiments import learner
from datagen.experiments.evaluation import evaluation

UNIT_SQUARE = '<attgen attname="x" count="2" type="uniform" min="{}" max="1"/>'
NORMAL = '<attgen attname="x" count="4" type="normal"/>'
SPECS = {
    "product": UNIT_SQUARE.format(0) + '<concept type="formula" expr="x1 * x2 > .15"/>',
    "xor": UNIT_SQUARE.format(-1) + '<concept type="formula" expr="x1 * x2 > 0"/>',
    "noisy": NORMAL + '<concept type="formula" expr="x1 > 0"/><noise attributes="class" rate=".2"/>',
    "deep": NORMAL + '<concept type="tree" depth="4" balance=".5;.5"/>',
    "blurred": NORMAL + '<concept type="formula" expr="x1 > 0"/><noise attributes="x1" stddev="1"/>',
    "squared": '<attgen attname="h" type="normal" hidden="true"/>'
    '<attgen attname="x" type="formula" expr="h * h"/>'
    '<concept type="formula" expr="h > 0"/>',
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = tmp_path_factory.mktemp("why") / "why.db"
    datagen.run(
        db=path,
        data=[f'<dataset name="{name}" rows="800">{body}</dataset>' for name, body in SPECS.items()],
        algorithms=["logistic", "stump", "tree", learner("tree", min_samples_leaf=40)],
        evaluation=evaluation("biasvariance", repeats=10, test_rows=1500),
        jobs=1,
    )
    return path


@pytest.mark.parametrize(
    ("dataset", "name", "representation", "strength", "advice"),
    [
        ("product", "logistic", "inappropriate", "right", "feature construction"),
        ("product", "tree", "appropriate", "right", "nothing"),
        ("noisy", "tree", "appropriate", "too weak", "stricter"),
        ("noisy", "stump", "appropriate", "right", "nothing"),
        ("deep", "stump", "appropriate", "too strong", "a looser setting, as tree"),
        ("blurred", "logistic", "appropriate", "right", "nothing"),
    ],
)
def test_planted_cases(db, dataset, name, representation, strength, advice):
    (row,) = datagen.study.diagnose(db, where=f"dataset == '{dataset}' and learner == '{name}'").itertuples()
    assert (row.representation, row.computational_bias) == (representation, strength)
    assert advice in row.advice


def test_a_lower_bound_leaves_the_representation_unclear(db):
    """No learner beats an error of .5, but the lower bound is 0."""
    (row,) = datagen.study.diagnose(db, where="dataset == 'squared' and learner == 'logistic'").itertuples()
    assert row.representation == "unclear"


def test_a_linear_model_on_xor_is_not_called_appropriate(db):
    (row,) = datagen.study.diagnose(db, where="dataset == 'xor' and algorithm == 'logistic'").itertuples()
    assert row.variance > 0.2
    assert row.representation != "appropriate"


def test_a_single_restricted_setting_leaves_the_representation_unclear(db, tmp_path):
    with datagen.open_database(db) as database:
        (spec,) = database.query("SELECT spec FROM datasets WHERE name = 'deep'").spec
    method = evaluation("biasvariance", repeats=10, test_rows=1500)
    datagen.run(db=tmp_path / "one.db", data=spec, algorithms="stump", evaluation=method, jobs=1)
    (row,) = datagen.study.diagnose(tmp_path / "one.db").itertuples()
    assert (row.representation, row.computational_bias) == ("unclear", "likely too strong")


def test_the_command_prints_an_additive_decomposition(cli, db):
    rows = json.loads(cli("study", "diagnose", "--db", db, "--json").out)
    assert len({(row["dataset"], row["algorithm"], row["settings"]) for row in rows}) == 24
    for row in rows:
        assert row["noise"] + row["bias"] + row["variance"] == pytest.approx(row["error"])
    assert "Where the truth is a lower bound" in cli("study", "diagnose", "--db", db).out


def test_a_high_variance_stump_is_not_too_weak(tmp_path):
    spec = """<dataset rows="150"><attgen attname="x" count="2" type="uniform" min="0" max="1"/>
      <concept attname="class" type="formula" expr="x1 * x2 > .15"/><noise attributes="class" rate=".1"/>
      </dataset>"""
    method = evaluation("biasvariance", repeats=20, test_rows=2000)
    datagen.run(data=spec, algorithms="stump", evaluation=method, db=tmp_path / "r.db", jobs=1)
    (row,) = datagen.study.diagnose(tmp_path / "r.db").itertuples()
    assert row.variance > row.noise + row.bias - row.bayes_error
    assert row.computational_bias == "likely too strong"


@pytest.mark.slow
def test_a_linear_model_is_appropriate_for_a_linear_concept_with_noisy_inputs(tmp_path):
    spec = """<dataset rows="400" seed="1"><attgen attname="x" count="4" type="normal"/>
    <concept type="linear"/><noise attributes="x*" stddev=".5"/></dataset>"""
    method = evaluation("biasvariance", repeats=10, test_rows=1000)
    datagen.run(data=spec, algorithms="logistic", evaluation=method, db=tmp_path / "n.db", jobs=1)
    (row,) = datagen.study.diagnose(tmp_path / "n.db", where="truth.bayes_error > .1").itertuples()
    assert row.truth == "exact"
    assert row.representation == "appropriate"
