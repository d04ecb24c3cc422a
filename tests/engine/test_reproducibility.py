import hashlib
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import datagen
from datagen.attgens.element import TYPES as ATTGENS
from datagen.models import pilot
from datagen.models.concepts.element import TYPES as CONCEPTS
from tests.specs import format_dataset, load_dataset, random_elements, sample_dataset

seeds = st.integers(0, 2**64)


@pytest.mark.slow
@given(random_elements(), seeds, st.integers(0, 300), st.integers(1, 70))
def test_any_row_range_can_be_sampled_independently(elements, seed, count, size):
    spec = load_dataset(*elements, seed=seed, rows=700)
    full_sample = spec.sample()
    assert spec.sample(0).equals(full_sample[:0])
    assert spec.sample(count).equals(full_sample[:count])
    assert pd.concat(spec.batches(size)).equals(full_sample)
    for start in (0, count, 700 - size):
        block_frame = spec.model.create_table(spec.sample_block(start, start + size, 700)).to_pandas(start)
        assert block_frame.equals(full_sample[start : start + size])


@pytest.mark.slow
@given(random_elements(), seeds)
def test_the_expanded_spec_builds_the_same_rows_and_expands_to_itself(elements, seed):
    spec = load_dataset(*elements, seed=seed)
    reloaded = datagen.load(spec.expanded)
    assert reloaded.sample().equals(spec.sample())
    assert reloaded.expanded == spec.expanded


@pytest.mark.slow
@settings(max_examples=10)
@given(random_elements(), seeds)
def test_the_seed_fixes_the_model_and_samples_are_independent(elements, seed):
    spec = load_dataset(*elements, seed=seed, rows=3000)
    assert datagen.load(format_dataset(*elements, rows=3000), seed=seed).expanded == spec.expanded
    first, second = spec.sample().x0, spec.sample(sample=1).x0
    assert abs(first.corr(second, method="spearman")) < 0.08
    assert not first.equals(load_dataset(elements[0], seed=seed + 1, rows=3000).sample().x0)


@pytest.mark.slow
@settings(max_examples=10)
@given(random_elements(), st.randoms(use_true_random=False))
def test_adding_or_moving_an_attribute_changes_no_other(elements, rng):
    before = sample_dataset(*elements)
    changed = [*elements, '<attgen attname="new" type="normal" mean="${uniform(0, 1)} + x0"/>']
    rng.shuffle(changed)
    assert sample_dataset(*changed)[before.columns].equals(before)


@pytest.mark.slow
@settings(max_examples=10)
@given(random_elements())
def test_a_small_parameter_change_leaves_most_values_close(elements):
    before = sample_dataset(*elements)
    after = sample_dataset(elements[0].replace("/>", ' mean="1e-6"/>'), *elements[1:])
    for name in before:
        is_nominal = before[name].dtype == "category"
        old, new = (frame[name].cat.codes if is_nominal else frame[name] for frame in (before, after))
        assert np.isclose(old, new, atol=0.01, rtol=0.01, equal_nan=True).mean() > 0.98


@pytest.mark.slow
@settings(max_examples=6)
@given(random_elements(), st.sampled_from(["arff", "csv.gz", "parquet"]))
def test_bytes_do_not_depend_on_jobs(tmp_path_factory, elements, extension):
    spec, outputs = load_dataset(*elements, rows=70_000), set()
    for jobs in (1, 3):
        path = spec.build(tmp_path_factory.mktemp("jobs") / f"a.{extension}", jobs=jobs)
        outputs.add(path.read_bytes() + path.with_name(path.name + ".json").read_bytes())
    assert len(outputs) == 1


@pytest.mark.slow
@settings(max_examples=3)
@given(random_elements())
def test_bytes_do_not_depend_on_locale_hash_seed_or_directory(tmp_path_factory, elements):
    text, outputs = (
        format_dataset('<attgen attname="é" type="fixedprob" values="ü;名" hidden="1"/>', *elements),
        set(),
    )
    for number, locale in enumerate(("C", "C.UTF-8")):
        directory = tmp_path_factory.mktemp("cwd")
        (directory / "a.xml").write_text(text, "utf-8")
        environment = {"LC_ALL": locale, "PYTHONUTF8": "0", "PYTHONHASHSEED": str(number)}
        environment |= {"PYTHONPATH": os.pathsep.join(sys.path), "POLARS_MAX_THREADS": str(1 + 2 * number)}
        command = [sys.executable, "-m", "datagen", "build", directory / "a.xml", "--truth"]
        subprocess.run(command, cwd=directory, env=os.environ | environment, check=True, capture_output=True)
        outputs.add(tuple(path.read_bytes() for path in sorted((directory / "generated").iterdir())))
    assert len(outputs) == 1


def compute_fingerprint(*elements):
    """Return a hash of a sample, rounded to nine digits because the last ones may depend on the CPU."""
    inputs = '<attgen attname="x" type="normal"/>'
    inputs += '<attgen attname="x" count="3" type="gamma" shape="${uniform(1, 3)}"/>'
    inputs += '<attgen attname="c" type="fixedprob" cardinality="3" exact="true"/>'
    frame = load_dataset(inputs, *elements, seed=7, rows=50_000).sample()
    # Hash the labels of all rows, since a slightly different calibration changes only a few.
    labels = frame.select_dtypes("category").apply(lambda column: column.cat.codes).to_numpy(np.int8)
    text = frame[::1000].to_csv(float_format="%.9g", lineterminator="\n")
    return hashlib.sha256(text.encode() + labels.tobytes()).hexdigest()[:10]


GOLDEN_ELEMENTS = {
    **{f"attgen {name}": element_type.example for name, element_type in ATTGENS.items()},
    **{f"concept {name}": element_type.example for name, element_type in CONCEPTS.items()},
    **{
        f"calibrated {name}": f'<concept type="{name}" balance=".6;.3;.1" bayeserror=".2"/>'
        for name in CONCEPTS
        if name != "formula"
    },
    "regression": '<concept type="rbf" task="regression" r2=".8"/>',
    "natural": '<natural attributes="40" prefix="n" nominal=".3" sparse=".2" parent="c"/>',
    "noise": '<noise attributes="*" rate=".2" stddev=".1" outliers=".1"/>',
    "missing": '<missing attributes="x?" rate=".3" mechanism="mnar"/>',
}
GOLDEN = {
    "attgen normal": "3730fb33f1",
    "attgen uniform": "cf0df90aa4",
    "attgen integer": "3f92d348b1",
    "attgen lognormal": "542f051e7a",
    "attgen gamma": "e4c60be419",
    "attgen weibull": "685cdf5f05",
    "attgen pareto": "dcaa71f9d4",
    "attgen exponential": "87120e6f79",
    "attgen poisson": "a113ffe9bf",
    "attgen beta": "450fb9bf83",
    "attgen student": "139fcb04b2",
    "attgen binomial": "ea088223ab",
    "attgen zipf": "c3d3d61c11",
    "attgen scipy": "63eff09531",
    "attgen empirical": "82626af7ab",
    "attgen fixedprob": "227f4bd81e",
    "attgen combi": "ad723b93a7",
    "attgen transition": "4206d76111",
    "attgen constant": "4079291002",
    "attgen formula": "acaded0fc8",
    "attgen discretize": "d03d3ea8fc",
    "attgen linear": "bbe594b63c",
    "concept tree": "06bf316daa",
    "concept rules": "5131526706",
    "concept linear": "f6ac0dcfea",
    "concept neural": "273086b5f7",
    "concept rbf": "3bbc1ee5f3",
    "concept parity": "c98821b8e5",
    "concept formula": "8c8152d6ca",
    "concept combi": "3d2637556b",
    "calibrated tree": "b9d14c09e3",
    "calibrated rules": "4440d9f9e8",
    "calibrated linear": "a9d21e3c7f",
    "calibrated neural": "c518167a9f",
    "calibrated rbf": "f0174e8d00",
    "calibrated parity": "aac58afeff",
    "calibrated combi": "697bd35f14",
    "regression": "435adcb202",
    "natural": "387d40f660",
    "noise": "b12383f3cf",
    "missing": "fcffa4cfd2",
}


@pytest.mark.parametrize("name", GOLDEN_ELEMENTS)
def test_golden_values(name):
    """A released spec and seed must keep giving the same data: never update one of these to pass."""
    assert compute_fingerprint(GOLDEN_ELEMENTS[name]) == GOLDEN[name]


@pytest.mark.parametrize(
    ("before", "after"),
    [('mean="0"', 'mean="3"'), ('rows="500"', 'rows="5000"'), ('seed="1"', 'seed="2"'), ("u*", "u1")],
)
def test_a_model_does_not_depend_on_the_models_loaded_before_it(before, after, monkeypatch):
    text = """<dataset rows="500" seed="1">
      <attgen attname="u" count="2" type="normal" mean="0"/>
      <attgen attname="x" type="normal" mean="sum('u*') + row / 100"/>
      <concept type="linear" inputs="x" balance=".7;.3" bayeserror=".1"/>
    </dataset>"""
    earlier = datagen.load(text)
    later = datagen.load(text.replace(before, after))
    outputs = later.expanded, later.truth
    monkeypatch.setattr(pilot, "_chunk_cache", pilot.PilotCache(pilot._CACHE_CAPACITY))
    monkeypatch.setattr("datagen.models.concepts.expansion._expansion_cache", pilot.PilotCache(1))
    uncached = datagen.load(text.replace(before, after))
    assert outputs == (uncached.expanded, uncached.truth)
    assert later.expanded_root.find_children("concept") != earlier.expanded_root.find_children("concept")


def test_a_specs_rows_change_neither_its_concept_nor_its_first_rows():
    elements = '<attgen attname="x" count="4" type="normal"/>', '<concept type="tree" bayeserror=".1"/>'
    small_spec, large_spec = (load_dataset(*elements, rows=row_count) for row_count in (100, 200))
    assert small_spec.truth.concept == large_spec.truth.concept
    assert small_spec.sample().equals(large_spec.sample()[:100])


def test_zero_is_a_seed_like_any_other():
    column = '<attgen type="normal" mean="${uniform(0, 1)}"/>'
    zero = sample_dataset(column, seed=0)
    assert zero.equals(datagen.load(format_dataset(column, seed=5), seed=0).sample())
    assert not zero.equals(sample_dataset(column, seed=5))
