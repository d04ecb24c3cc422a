import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import entr, ndtr
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression

import datagen
from datagen.experiments.standalone import train
from datagen.reports.importance import create_importance_parts
from tests.specs import format_dataset, load_dataset

NORMALS = '<attgen attname="x" count="3" type="normal"/>'
SIGN = '<attgen attname="y" type="formula" expr="x1 + x2 > 0" values="no;above"/>'
BITS = '<attgen attname="b" count="3" type="fixedprob" values="0;1"/>'
PROXY = (
    '<attgen attname="x" type="normal"/>',
    '<attgen attname="proxy" type="normal" mean="x"/>',
    '<attgen attname="y" type="normal" mean="x"/>',
)
# P(yes | b1) is .2 or .8, and the labels are not in sorted order.
COIN = (
    BITS,
    '<attgen attname="y" type="fixedprob" values="yes;no" '
    "weights=\"1 + 3 * (b1 == '1');4 - 3 * (b1 == '1')\"/>",
)


def load_truth(*elements):
    return load_dataset(*elements, target="y").truth


def create_linear_target(mean):
    return f'<attgen attname="y" type="normal" mean="{mean}"/>'


def compute_entropy(p):
    return entr(p) + entr(1 - p)


def test_an_absent_column_and_a_missing_cell_are_marginalised():
    truth, frame = load_truth(NORMALS, SIGN), pd.DataFrame({"x1": [-1.0, 0.3, 2.0]}, index=[7, 8, 9])
    probabilities = truth.predict_proba(frame)
    assert list(probabilities) == ["no", "above"]
    assert probabilities.index.equals(frame.index)
    assert probabilities["above"].to_numpy() == pytest.approx(ndtr(frame["x1"]), abs=0.02)
    assert truth.predict_proba(frame.assign(x2=np.nan))["above"].to_numpy() == pytest.approx(
        ndtr(frame["x1"]), abs=0.02
    )


def test_a_numeric_target_is_predicted_from_noisy_cells():
    truth = load_truth(NORMALS, create_linear_target("2 * x1"), '<noise attributes="x1" stddev="1"/>')
    assert truth.predict(np.array([[1.0, 0, 0], [-2, 0, 0]])).to_numpy() == pytest.approx([1, -2], abs=0.05)


@pytest.mark.parametrize("values", [[1, 0], [1.0, 0.0], ["1", "0"], pd.Categorical(["1", "0"], ["1", "0"])])
def test_labels_are_matched_by_name(values):
    truth, frame = load_truth(*COIN), pd.DataFrame({"b1": values})
    assert truth.predict_proba(frame)["yes"].to_numpy() == pytest.approx([0.8, 0.2])
    assert list(truth.predict(frame)) == ["yes", "no"]


def test_no_column_gives_the_class_shares():
    probabilities = load_truth(*COIN).predict_proba(pd.DataFrame(index=[0]))
    assert probabilities.to_numpy() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"b1": ["2"]}), "'2' is not a label of 'b1'"),
        (pd.DataFrame({"B1": ["1"]}), "'B1' is not a written attribute"),
        (np.zeros((2, 2)), "does not have the 3 inputs"),
    ],
)
def test_invalid_rows_are_refused(frame, message):
    with pytest.raises(datagen.DatagenError, match=message):
        load_truth(*COIN).predict_proba(frame)


def test_a_dataset_without_a_target_is_refused():
    with pytest.raises(datagen.DatagenError, match="no target"):
        load_dataset(NORMALS).truth.compute_importance()


def assert_within_standard_errors(importance, name, expected):
    assert (abs(importance[name] - expected) <= 4 * importance[f"{name}_se"] + 1e-3).all(), importance


def test_importance_in_a_linear_model_is_the_squared_coefficient():
    importance = load_truth(NORMALS, create_linear_target("2 * x1 + x2")).compute_importance(4000)
    assert_within_standard_errors(importance, "loco", [4, 1, 0])
    assert_within_standard_errors(importance, "shapley", [4, 1, 0])
    assert importance["loco_se"].max() < 0.15


def test_a_proxy_has_a_shapley_value_but_no_loco():
    importance = load_truth(*PROXY).compute_importance(4000)
    assert_within_standard_errors(importance, "loco", [0.5, 0])
    assert_within_standard_errors(importance, "shapley", [0.75, 0.25])


def test_parity_splits_its_one_bit_equally():
    parity = '<attgen attname="y" type="formula" expr="(b1 == \'1\') != (b2 == \'1\')" values="a;b"/>'
    importance = load_truth(BITS, parity).compute_importance(2000)
    assert_within_standard_errors(importance, "loco", np.log(2) * np.array([1, 1, 0]))
    assert_within_standard_errors(importance, "shapley", np.log(2) * np.array([0.5, 0.5, 0]))
    assert importance["shapley"].sum() == pytest.approx(np.log(2), abs=1e-3)


def test_the_log_loss_without_one_of_two_normal_terms_is_half_a_nat():
    # P(y | x1) is uniform on (0, 1), and its mean entropy is 1/2.
    importance = load_truth(NORMALS, SIGN).compute_importance(4000)
    assert_within_standard_errors(importance, "loco", [0.5, 0.5, 0])


def test_a_connected_attribute_without_effect_has_no_importance():
    target = '<attgen attname="y" type="fixedprob" values="a;b" weights="1;exp(2 * x1 + 0 * x2)"/>'
    importance = load_truth(NORMALS, target).compute_importance(2000)
    assert importance.loc["x2", ["loco", "shapley"]].to_numpy() == pytest.approx(0, abs=0.002)


def test_shapley_values_of_a_product_are_half_of_it_each():
    spec = load_dataset(NORMALS, create_linear_target("2 * x1 + x2 * x3"), target="y")
    frame = spec.sample(10)
    values, half_product = spec.truth.compute_shapley_values(frame), frame["x2"] * frame["x3"] / 2
    assert values.to_numpy() == pytest.approx(
        np.array([2 * frame["x1"], half_product, half_product]).T, abs=0.03
    )
    assert np.allclose(values.sum(axis=1) + values.attrs["base_value"], spec.truth.predict(frame))


def test_shapley_values_are_conditional():
    values = load_truth(*PROXY).compute_shapley_values(pd.DataFrame({"x": [1.0], "proxy": [2.0]}))
    assert values.to_numpy()[0] == pytest.approx([0.5, 0.5], abs=0.02)


def test_shapley_values_of_many_attributes_are_sampled():
    mean = " + ".join(f"{number / 10} * x{number}" for number in range(1, 11)) + " + x11 * x12"
    spec = load_dataset(NORMALS.replace("3", "12"), create_linear_target(mean), target="y")
    x = spec.sample(3).drop(columns="y")
    expected = np.column_stack([x.iloc[:, :10] * np.arange(1, 11) / 10, *[x["x11"] * x["x12"] / 2] * 2])
    assert spec.truth.compute_shapley_values(x).to_numpy() == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize(("label", "expected"), [(None, -0.3), ("yes", 0.3)])
def test_shapley_values_explain_one_label(label, expected):
    values = load_truth(*COIN).compute_shapley_values(pd.DataFrame({"b1": [1], "b2": [0]}), label)
    assert values.to_numpy()[0] == pytest.approx([expected, 0])


def test_the_class_shares_are_calibrated_but_diverge():
    model = DummyClassifier().fit([[0], [0]], ["yes", "no"])
    expected = [0.5, 0.3, np.log(2), np.log(2) - compute_entropy(0.2), 0]
    assert load_truth(*COIN).score(model).to_numpy() == pytest.approx(expected, abs=0.01)


def test_an_overconfident_function_has_its_calibration_error():
    scores = load_truth(*COIN).score(lambda frame: np.where(frame["b1"] == "1", 0.1, 0.9))
    log_loss = -0.8 * np.log(0.9) - 0.2 * np.log(0.1)
    assert scores.to_numpy() == pytest.approx([0.2, 0, log_loss, log_loss - compute_entropy(0.2), 0.1])


def test_a_models_sorted_classes_are_matched_by_name():
    spec = load_dataset(NORMALS, SIGN, target="y")
    frame = spec.sample()
    model = LogisticRegression().fit(frame[["x2", "x1"]], frame["y"])
    assert spec.truth.score(model)["excess_error"] < 0.02
    assert spec.truth.score(train(spec, "logistic"))["kl_divergence"] < 0.1


def load_threshold_spec(values):
    return load_dataset(
        '<attgen attname="x" type="normal"/>',
        '<attgen attname="group" type="fixedprob" values="1;0"/>',
        f"""<concept type="formula" expr="x > 2 * (group == '1') - 1" values="{values}"/>""",
    )


@pytest.mark.parametrize("values", ["1;0", "0;1", "z;a", "1;2"])
def test_a_model_fitted_on_sample_arrays_has_its_test_error(values):
    spec = load_threshold_spec(values)
    model = LogisticRegression().fit(*spec.sample_arrays(rows=100))
    expected = 1 - model.score(*spec.sample_arrays(rows=10_000, sample=1))
    assert spec.truth.score(model)["error"] == pytest.approx(expected, abs=0.01)


def test_a_regressor_fitted_on_sample_arrays_gets_label_indices():
    spec = load_dataset(
        '<attgen attname="group" type="fixedprob" values="1;0"/>',
        """<attgen attname="y" type="normal" mean="3 * (group == '1')"/>""",
        target="y",
    )
    assert spec.truth.score(LinearRegression().fit(*spec.sample_arrays(rows=2000)))["excess_error"] < 0.01


@pytest.mark.parametrize(
    ("values", "create_training_data", "message"),
    [
        ("1;0", lambda frame, x: (frame[["x"]], frame["class"].cat.codes), "or their indices"),
        ("1;0", lambda frame, x: (x, frame["class"].astype(int)), "another encoding"),
        ("z;a", lambda frame, x: (x, (frame["class"] == "z").astype(int)), "another encoding"),
        ("z;a", lambda frame, x: (x, frame["class"]), "encoding of 'group'"),
    ],
)
def test_an_ambiguous_encoding_is_refused(values, create_training_data, message):
    spec = load_threshold_spec(values)
    model = LogisticRegression().fit(*create_training_data(spec.sample(), spec.sample_arrays().X))
    with pytest.raises(datagen.DatagenError, match=message):
        spec.truth.score(model)


def test_the_excess_error_of_a_regression_is_the_omitted_variance():
    spec = load_dataset(NORMALS, create_linear_target("2 * x1 + x2"), target="y")
    scores = spec.truth.score(LinearRegression().fit(spec.sample()[["x1"]], spec.sample()["y"]))
    assert scores[["error", "excess_error"]].to_numpy() == pytest.approx([2, 1], abs=0.05)
    assert np.isnan(scores["log_loss"])


def test_scores_that_are_not_probabilities_are_refused():
    with pytest.raises(datagen.DatagenError, match="must return probabilities"):
        load_truth(*COIN).score(lambda frame: np.full(len(frame), 2.0))


def test_the_truth_survives_pickling():
    truth = load_truth(*COIN)
    assert pickle.loads(pickle.dumps(truth)) == truth


def test_check_and_the_report_show_the_importances(cli, tmp_path):
    path = tmp_path / "coin.xml"
    path.write_text(format_dataset(*COIN, target="y"))
    information = np.log(2) - compute_entropy(0.2)
    assert datagen.check(path).to_dict()["importance"][0]["shapley"] == pytest.approx(information, abs=0.002)
    assert "importance, in nats of log loss" in cli("check", path).out
    assert create_importance_parts(datagen.load(path))[1].rows[0][0] == "b1"


def test_check_shows_no_importance_for_the_columns_of_a_source(tmp_path):
    load_dataset(NORMALS, SIGN, target="y").sample(100).to_csv(tmp_path / "real.csv", index=False)
    spec = load_dataset(f'<source file="{tmp_path / "real.csv"}"/>', '<concept type="linear"/>', rows=100)
    assert datagen.check(spec).to_dict()["importance"] is None
