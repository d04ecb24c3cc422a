import abc
import os
import pickle
import signal
import subprocess
import sys
from itertools import islice
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from scipy.stats import norm, qmc

import datagen
from datagen.builder.shards import Shard
from datagen.errors import DatagenError, JobError
from datagen.parallel.processes import map_in_processes
from datagen.suites.designs import _generate_sobol_page

SUITE = """<suite name="s" design="{design}" size="7">
  <param name="width" min="1" max="4" integer="true"/>
  <param name="rows" value="30"/>
  <dataset rows="${{rows}}" target="y" tolerance=".1">
    <attgen attname="c" type="fixedprob" values="a;b;c"/>
    <attgen attname="x" count="${{width}}" type="normal" mean="5"/>
    {target}
  </dataset>
</suite>"""
CLASS = '<attgen attname="y" type="fixedprob" values="n;p" weights="1;3"/>'
MISSING = '<missing attributes="c;x1" rate=".3"/>'


def load_suite(target=CLASS, design="random"):
    return datagen.load(SUITE.format(design=design, target=target))


def get_names(stream):
    return [arrays.name for arrays in stream]


def read_dump(suite, directory, **options):
    with h5py.File(suite.build(directory / "dump.h5", jobs=1, **options)) as file:
        return {name: file[name][()] for name in file}


def test_arrays_equal_the_data_frame():
    spec = load_suite(CLASS + MISSING)[0].load()
    frame, arrays = spec.sample(), spec.sample_arrays()
    features, y = arrays
    frame["c"] = frame["c"].cat.codes.replace(-1, np.nan)
    np.testing.assert_array_equal(features, frame[arrays.feature_names].to_numpy(np.float32))
    assert features.dtype == np.float32
    assert [arrays.class_names[code] for code in y] == list(frame["y"])
    assert arrays.is_nominal.tolist() == [name == "c" for name in arrays.feature_names]


def test_probabilities_equal_the_closed_form():
    spec = datagen.load(
        '<dataset rows="50" target="y"><attgen attname="y" type="fixedprob" values="n;p"/>'
        """<attgen attname="x" type="normal" mean="y == 'p'"/></dataset>"""
    )
    arrays = spec.sample_arrays(truth=True)
    densities = norm.pdf(arrays.X, [0, 1])
    np.testing.assert_allclose(arrays.probabilities, densities / densities.sum(axis=1)[:, None], atol=1e-6)


def test_a_float32_overflow_is_refused():
    spec = datagen.load('<dataset rows="2"><attgen attname="x" type="constant" value="1e60"/></dataset>')
    with pytest.raises(DatagenError, match="'x' has values beyond the range of float32"):
        spec.sample_arrays()


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_stream_is_in_suite_order(jobs):
    suite = load_suite()
    for cell, arrays in zip(suite, suite.iter_arrays(jobs), strict=True):
        np.testing.assert_array_equal(arrays.X, cell.load().sample_arrays().X)


def exit_on_five(number):
    return os._exit(1) if number == 5 else number


@pytest.mark.slow
def test_an_ordered_map_keeps_its_order_after_a_crash():
    results = map_in_processes(exit_on_five, range(40), 40, 2, str, is_expensive=True, is_ordered=True)
    assert list(results) == [*range(5), "5", *range(6, 40)]


def test_consecutive_slices_continue_the_stream():
    stream = load_suite().iter_arrays(1)
    assert get_names(islice(stream, 2)) + get_names(stream) == [cell.name for cell in load_suite()]


@pytest.mark.parametrize("size", [2, 7, 9])
@pytest.mark.parametrize("number", [1, 2, 3])
def test_shard_positions_match_the_build(number, size):
    shard = Shard(number, 3)
    indices = [shard.get_cell_index(position) for position in range(shard.count_cells(size))]
    assert indices == list(filter(shard.contains_cell, range(size)))


def test_loader_workers_split_the_stream(monkeypatch):
    torch_data = SimpleNamespace(
        IterableDataset=abc.ABCMeta("IterableDataset", (), {}),
        get_worker_info=lambda: SimpleNamespace(id=1, num_workers=3),
    )
    monkeypatch.setitem(sys.modules, "torch.utils.data", torch_data)
    suite = load_suite()
    stream = pickle.loads(pickle.dumps(suite.iter_arrays(1)))
    assert isinstance(stream, torch_data.IterableDataset)
    assert get_names(stream) == [cell.name for cell in suite[1::3]]
    assert len(get_names(suite.iter_arrays(1, shard="1/1"))) == len(suite)


def test_sobol_pages_equal_scipy():
    expected = qmc.Sobol(5, scramble=False, bits=30).random(8192)[7168:]
    np.testing.assert_array_equal(_generate_sobol_page(5, 7168).T / 2**30, expected)


@pytest.mark.parametrize("design", ["random", "lhs"])
def test_the_last_of_100_million_cells_is_made_on_demand(design):
    assert load_suite(design=design).with_size(10**8)[-1].name == "s_p100000000_r1"


def test_size_limits(tmp_path):
    with pytest.raises(DatagenError, match="the limit is 100,000,000"):
        load_suite().with_size(10**30)
    with pytest.raises(DatagenError, match="at most 1,000,000 datasets"):
        load_suite().with_size(10**7).build(tmp_path / "out")


def test_the_dump_holds_the_padded_arrays(tmp_path, monkeypatch):
    monkeypatch.setattr("datagen.builder.hdf5._MAX_BATCH_SIZE", 2)
    suite = load_suite()
    dump = read_dump(suite, tmp_path, truth=True)
    for index, arrays in enumerate(suite.iter_arrays(1)):
        padding = dump["X"].shape[2] - dump["num_features"][index]
        np.testing.assert_array_equal(dump["X"][index], np.pad(arrays.X, ((0, 0), (0, padding))))
        np.testing.assert_array_equal(dump["y"][index], arrays.y)
    np.testing.assert_allclose(dump["probabilities"], np.broadcast_to([0.25, 0.75], (7, 30, 2)))
    assert dump["num_datapoints"].tolist() == [30] * 7
    assert dump["single_eval_pos"].tolist() == [20] * 7
    assert dump["max_num_classes"].tolist() == [2]
    assert dump["problem_type"] == b"classification"


def test_a_regression_dump_holds_the_moments(tmp_path):
    suite = load_suite('<attgen attname="y" type="normal" mean="2 * x1" stddev="3"/>')
    dump = read_dump(suite, tmp_path, truth=True, context_rows=5)
    np.testing.assert_allclose(dump["mean"], 2 * dump["X"][:, :, 1], rtol=1e-3)
    np.testing.assert_allclose(dump["stddev"], 3, rtol=1e-2)
    assert dump["problem_type"] == b"regression"
    assert set(dump["single_eval_pos"]) == {5}


def test_missing_cells_are_imputed_unless_kept(tmp_path):
    suite = load_suite(CLASS + MISSING)
    original = read_dump(suite, tmp_path, keep_missing=True)["X"][0]
    imputed, is_missing = read_dump(suite, tmp_path)["X"][0], np.isnan(original)
    np.testing.assert_allclose(imputed[is_missing[:, 1], 1], np.nanmean(original[:, 1]), rtol=1e-6)
    assert set(imputed[is_missing[:, 0], 0]) == {
        np.bincount(original[~is_missing[:, 0], 0].astype(int)).argmax()
    }


def test_a_failed_dataset_is_left_out(tmp_path):
    suite = load_suite(CLASS + '<attgen type="normal" stddev="${2.5 - width}"/>')
    with pytest.raises(JobError, match="of 7 datasets failed"):
        read_dump(suite, tmp_path)
    with h5py.File(tmp_path / "dump.h5") as file:
        assert list(file["index"]) == [index for index, cell in enumerate(suite) if cell.params["width"] < 3]


def test_a_failed_dump_keeps_the_previous_file(tmp_path):
    (tmp_path / "dump.h5").write_text("previous")
    with pytest.raises(DatagenError, match="rows=30 is too few for 30 context rows"):
        read_dump(load_suite(), tmp_path, context_rows=30)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["previous"]


def test_a_dump_does_not_replace_a_database(tmp_path):
    (tmp_path / "dump.h5").write_bytes(b"SQLite format 3\0")
    with pytest.raises(DatagenError, match="would overwrite a database"):
        read_dump(load_suite(), tmp_path)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="needs anonymous files")
def test_a_killed_dump_leaves_no_file(tmp_path):
    script = (
        "import datagen, os, sys; datagen.load(sys.argv[1]).with_size(999).build('dump.h5', jobs=1, "
        "progress=lambda count, _: count == 200 and os.kill(os.getpid(), 9))"
    )
    text = SUITE.format(design="random", target=CLASS)
    process = subprocess.run([sys.executable, "-c", script, text], cwd=tmp_path, check=False)
    assert process.returncode == -signal.SIGKILL
    assert list(tmp_path.iterdir()) == []
