import hashlib
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import datagen
from datagen.resources import get_resource_path
from tests.specs import get_error_message, load_dataset, sample_dataset


@pytest.fixture
def path(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=400), "b": rng.normal(size=400).round(1)})
    frame["colour"] = rng.choice(["red", "green", "blue"], 400)
    frame["kind"] = np.where(frame.a + rng.normal(size=400) > 0, "yes", "no")
    frame.loc[:39, ["b", "colour"]] = np.nan
    frame.to_csv(tmp_path / "real.csv", index=False)
    return tmp_path / "real.csv"


def sort_rows(frame):
    return frame.sort_values("a", ignore_index=True)


def test_by_default_it_is_a_permutation_of_the_file(path):
    spec = datagen.load(f'<dataset><source file="{path}"/></dataset>')
    assert spec.target == "kind"
    assert sort_rows(spec.sample()).equals(sort_rows(datagen.read(path)))
    assert not spec.sample().a.equals(datagen.read(path).a)


def test_a_sample_is_a_prefix_of_a_seeded_order(path):
    spec = load_dataset(f'<source file="{path}"/>', rows=300)
    assert spec.sample(50).equals(spec.sample()[:50])
    assert pd.concat(spec.batches(70)).equals(spec.sample())
    assert not spec.sample(sample=1).equals(spec.sample())
    assert pickle.loads(pickle.dumps(spec)).sample().equals(spec.sample())


def test_more_rows_than_the_file_has_are_refused(path):
    assert "<text>:2: rows=401 exceeds the 400 rows" in get_error_message(
        f'<source file="{path}"/>', rows=401
    )
    with pytest.raises(datagen.DatagenError, match="exceeds the 400 rows"):
        load_dataset(f'<source file="{path}"/>', rows=10).sample(401)


def test_the_truth_of_a_real_target_is_unknown(path):
    spec = load_dataset(f'<source file="{path}"/>', '<noise attributes="kind" rate=".1"/>', rows=100)
    assert spec.truth.bayes_error is None


@pytest.mark.parametrize("name", ["kind", "y"])
def test_a_concept_replaces_the_target_and_has_a_known_truth(path, name):
    concept = f'<concept attname="{name}" type="linear" inputs="a" bayeserror=".1"/>'
    spec = load_dataset(f'<source file="{path}"/>', concept, rows=100)
    assert list(spec.sample()) == ["a", "b", "colour", name]
    assert spec.truth.bayes_error == pytest.approx(0.1, abs=0.01)
    assert not spec.truth.is_lower_bound


def test_noise_on_a_concepts_input_leaves_a_lower_bound(path):
    elements = '<concept type="linear" inputs="a" bayeserror=".1"/>', '<noise attributes="a" stddev="1"/>'
    truth = load_dataset(f'<source file="{path}"/>', *elements, rows=100).truth
    assert truth.is_lower_bound
    assert truth.bayes_error == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(("source_attrs", "attrs"), [('target="colour"', {}), ("", {"target": "colour"})])
def test_either_element_names_the_target(path, source_attrs, attrs):
    frame = sample_dataset(f'<source file="{path}" {source_attrs}/>', rows=10, **attrs)
    assert list(frame) == ["a", "b", "kind", "colour"]


def test_generated_columns_can_depend_on_it(path):
    elements = '<attgen attname="c" type="formula" expr="2 * a"/>', '<natural attributes="2" parent="kind"/>'
    frame = sample_dataset(f'<source file="{path}"/>', *elements, rows=100)
    assert frame.c.equals(2 * frame.a)
    assert list(frame)[-3:] == ["x1", "x2", "kind"]


def test_the_manifest_holds_the_hash_and_a_changed_file_is_refused(path, tmp_path):
    load_dataset(f'<source file="{path}"/>', rows=100).build(tmp_path / "out.arff", truth=True)
    expanded = json.loads((tmp_path / "out.arff.json").read_text())["expanded"]
    assert hashlib.sha256(path.read_bytes()).hexdigest() in expanded
    assert datagen.verify(tmp_path / "out.arff", rebuild=True).ok
    path.write_text(path.read_text().replace("red", "pink"))
    with pytest.raises(datagen.DatagenError, match="has changed"):
        datagen.load(expanded).sample()


def test_the_file_is_not_overwritten(path):
    with pytest.raises(datagen.DatagenError, match="the source that the spec reads"):
        load_dataset(f'<source file="{path}"/>', rows=100).build(path)


@pytest.mark.parametrize(
    ("element", "expected"),
    [
        ('<source file="{}.gone"/>', "there is no file"),
        ('<source file="{}" target="knd"/>', "no column is named 'knd'"),
        ("<source/>", "needs file"),
        ('<source file="{0}"/><source file="{0}"/>', "one <source>"),
        ('<source file="{}"/><variant name="test"/>', "would repeat rows"),
    ],
)
def test_an_invalid_source_is_a_located_error(path, element, expected):
    message = get_error_message(element.format(path), rows=10)
    assert message.startswith("<text>:2:")
    assert expected in message


def test_the_shipped_suite_adds_junk_and_label_noise_to_the_same_rows(path):
    suite = datagen.load(get_resource_path("specs/real-data.xml"), {"path": str(path)})
    frames = {
        (cell.params["junk"], cell.params["flip"]): cell.sample() for cell in suite if cell.replicate == 1
    }
    control, corrupted = frames[0, 0], frames[10, 0.2]
    assert corrupted.shape == (400, 14)
    assert corrupted.a.equals(control.a)
    assert (corrupted["class"] != control["class"]).mean() == pytest.approx(0.2, abs=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("evaluation", ['method="curve" sizes="100;300"', 'method="biasvariance"'])
def test_an_experiment_never_tests_on_its_training_rows(path, tmp_path, evaluation):
    (tmp_path / "real.xml").write_text(f'<dataset><source file="{path}"/></dataset>')
    results = datagen.run(
        f'<experiment name="e"><data spec="{tmp_path / "real.xml"}"/><algorithm name="tree"/>'
        f"<evaluation {evaluation}/></experiment>",
        db=tmp_path / "e.db",
        jobs=1,
    )
    # The Bayes error is .25, but a tree predicts its training rows exactly.
    assert results.accuracy.max() < 0.78
