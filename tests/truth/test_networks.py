import numpy as np
import pandas as pd
import pytest
from pgmpy.inference import VariableElimination
from pgmpy.readwrite import BIFReader
from scipy import stats

import datagen
from datagen.errors import DatagenError


def load_network_file(path, target, hidden):
    hidden_attribute = f'hidden="{hidden}"' if hidden else ""
    return datagen.load(f'<dataset target="{target}"><bayesnet file="{path}" {hidden_attribute}/></dataset>')


def sample_with_truth(spec, row_count):
    """Return a sample, its truth table, and the posterior matrix."""
    frame, truth = spec.sample(row_count), spec.sample_truth(row_count)
    return frame, truth, truth.filter(regex="^p_").to_numpy()


@pytest.fixture(scope="module")
def pgmpy_reader(shared):
    models = {}

    def read_network(name):
        path = shared / f"data/networks/{name}.bif"
        if name not in models:
            models[name] = BIFReader(str(path)).get_model()
        return path, models[name]

    return read_network


@pytest.mark.parametrize(
    ("name", "target", "hidden"),
    [
        ("asia", "lung", ""),
        ("asia", "lung", "either;bronc;tub"),
        ("alarm", "HYPOVOLEMIA", ""),
        ("alarm", "INTUBATION", "VENT*;SHUNT;ARTCO2;PVSAT;KINKEDTUBE;CATECHOL;HR"),
        ("child", "Disease", "LVH;DuctFlow;CardiacMixing;Lung*;Sick;Hyp*;CO2;ChestXray;Grunting"),
    ],
)
def test_posterior_matches_pgmpy(pgmpy_reader, name, target, hidden):
    path, model = pgmpy_reader(name)
    spec, inference = load_network_file(path, target, hidden), VariableElimination(model)
    frame, _, posterior = sample_with_truth(spec, 25)
    exact = [
        inference.query([target], row, show_progress=False).values
        for row in frame.drop(columns=target).to_dict("records")
    ]
    assert posterior == pytest.approx(np.array(exact), abs=1e-6)
    assert not spec.truth.is_lower_bound


@pytest.mark.parametrize(
    ("target", "hidden"), [("bronc", ""), ("lung", "either;tub"), ("dysp", "bronc;either")]
)
def test_bayes_error_matches_exact_inference(pgmpy_reader, target, hidden):
    path, model = pgmpy_reader("asia")
    spec = load_network_file(path, target, hidden)
    column_names = list(spec.sample(1).columns)
    joint = VariableElimination(model).query(column_names, show_progress=False)
    exact = 1 - joint.values.max(axis=joint.variables.index(target)).sum()
    assert spec.truth.bayes_error == pytest.approx(exact, abs=4 * spec.truth.standard_error + 1e-9)
    assert spec.truth.standard_error < 0.002


@pytest.mark.parametrize("seed", range(3))
def test_a_random_networks_node_as_the_target(seed):
    spec = datagen.load(f"""<dataset target="x12" seed="{seed}">
      <bayesnet attributes="12" edges="26" skewed=".3" multimodal=".3" hidden="x11"/></dataset>""")
    frame, _, posterior = sample_with_truth(spec, 40_000)
    codes = frame["x12"].cat.codes.to_numpy()
    assert (posterior.argmax(axis=1) != codes).mean() == pytest.approx(spec.truth.bayes_error, abs=0.01)
    for label, probabilities in enumerate(posterior.T):
        residuals = pd.Series((codes == label) - probabilities).groupby((probabilities * 5).astype(int))
        assert (abs(residuals.sum()) < 2 * np.sqrt(residuals.size())).all()


def test_a_concept_on_a_random_network():
    spec = datagen.load("""<dataset><bayesnet attributes="14" edges="20" skewed=".3" multimodal=".3"/>
      <concept attname="class" type="neural" relevant="5" balance=".7;.3" bayeserror=".1"/></dataset>""")
    frame, _, posterior = sample_with_truth(spec, 40_000)
    codes = frame["class"].cat.codes.to_numpy()
    assert codes.mean() == pytest.approx(0.3, abs=0.01)
    assert (posterior.argmax(axis=1) != codes).mean() == pytest.approx(0.1, abs=0.01)


def test_a_concept_on_nominal_attributes_is_exported(tmp_path):
    text = """<dataset><bayesnet attributes="5" numeric="0"/>
      <concept attname="class" type="tree" depth="3" balance=".6;.4" bayeserror=".15"/></dataset>"""
    spec = datagen.load(text)
    datagen.export(spec, tmp_path / "model.bif")
    reloaded = load_network_file(tmp_path / "model.bif", "class", "")
    assert sample_with_truth(reloaded, 500)[2] == pytest.approx(sample_with_truth(spec, 500)[2])
    noisy = datagen.load(text.replace("</dataset>", '<noise attributes="x1" rate=".1"/></dataset>'))
    with pytest.raises(DatagenError, match="cannot hold <noise>"):
        datagen.export(noisy, tmp_path / "noisy.bif")


@pytest.mark.slow
def test_clinic_data_matches_its_declarations(shared):
    spec = datagen.load(shared / "specs/clinic.xml")
    frame, clean, _ = sample_with_truth(spec, 200_000)
    assert (frame["age"].min(), frame["age"].max(), (frame["age"] % 1).max()) == (18, 95, 0)
    smoking = pd.crosstab(pd.cut(frame["age"], [0, 35, 60, 100]), frame["smoker"], normalize="index")
    declared = np.array([[0.6, 0.1, 0.3], [0.5, 0.3, 0.2], [0.5, 0.4, 0.1]])
    assert smoking.to_numpy() == pytest.approx(declared, abs=0.01)
    residual = frame["pressure"] - 100 - 0.5 * frame["age"] - 8 * (frame["smoker"] == "current")
    assert (residual.mean(), residual.std()) == pytest.approx((0, 12), abs=0.1)
    assert frame["glucose"].corr(frame["insulin"], "spearman") == pytest.approx(0.6, abs=0.005)
    assert stats.kstest(np.log(clean["glucose"]), stats.norm(4.6, 0.25).cdf).pvalue > 0.01
    assert stats.kstest(clean["insulin"], stats.gamma(2, scale=40).cdf).pvalue > 0.01
    assert frame["visits"].mean() == pytest.approx(2, abs=0.02)
    assert np.bincount(clean["risk"].cat.codes) / 200_000 == pytest.approx([0.7, 0.2, 0.1], abs=0.01)
    assert (frame["risk"] != clean["risk"]).mean() == pytest.approx(0.1, abs=0.003)
    for name in ("glucose", "insulin"):
        assert frame[name].isna().mean() == pytest.approx(0.05, abs=0.003)
        assert abs(frame[name].isna().corr(frame["age"])) > 0.05
