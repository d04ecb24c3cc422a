import json
import os
import pickle
import subprocess
import sys
import threading
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from lxml import etree
from scipy import stats

import datagen
from datagen import DatagenError
from datagen.attgens.families.continuous import Normal
from datagen.experiments.evaluation import evaluation
from datagen.parallel.worker import Worker, WorkerError
from datagen.plugins import isolate_plugins
from datagen.testing import check_concept, check_distribution
from tests.specs import format_dataset, get_error_message, load_dataset, sample_dataset

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples/plugin/datagen_example_plugin.py"
NORMALS = '<attgen attname="x" count="3" type="normal"/>'
DATASET = format_dataset(
    NORMALS,
    '<attgen attname="l" type="levy" scale="${atan2(1, 1)}" max="50"/>',
    '<attgen attname="angle" type="formula" expr="atan2(x1, x2)"/>',
    '<concept type="spiral" inputs="x*" relevant="2" bayeserror=".1"/>',
    rows=200,
)
SHIFT_PLUGIN = """import datagen

@datagen.register_function("shift")
def add_offset(x):
    return x + {offset}

@datagen.register_metafeature("offset")
def get_offset(frame, target):
    return {offset}
"""
SHIFTED = '<attgen attname="s" type="formula" expr="shift(0 * x1)"/>'
SUITE = f"""<suite name="s" replicates="2">
<dataset name="used" rows="40">{NORMALS}{SHIFTED}<concept type="formula" expr="x1 > 0"/></dataset>
<dataset name="unused" rows="40">{NORMALS}<concept type="formula" expr="x1 > 0"/></dataset></suite>"""


@pytest.fixture
def example():
    datagen.load_plugin(EXAMPLE)


def write_shift_plugin(offset):
    Path("shift.py").write_text(SHIFT_PLUGIN.format(offset=offset))
    return "shift.py"


def write_spec(text):
    Path("spec.xml").write_text(text)
    return "spec.xml"


def run_python(*arguments, search_path=(), **options):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (ROOT, *search_path)))}
    return subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=600, **options
    )


@pytest.mark.slow
def test_the_example_meets_the_contracts(example):
    check_distribution("levy")
    check_concept("spiral")


def test_a_distribution_matches_scipy(example):
    x = sample_dataset('<attgen attname="x" type="levy" scale="3"/>').x
    assert stats.kstest(x, stats.levy(scale=3).cdf).pvalue > 0.001


def test_a_function_works_on_rows_and_in_templates(example):
    frame = sample_dataset(
        NORMALS, '<attgen attname="a" type="formula" expr="atan2(x1, x2) + ${atan2(1, 1)}"/>'
    )
    assert frame.a.tolist() == pytest.approx(np.arctan2(frame.x1, frame.x2) + np.pi / 4)


def test_a_ufunc_takes_no_output_argument():
    datagen.register_function("hypot")(np.hypot)
    assert sample_dataset('<attgen attname="a" type="formula" expr="hypot(3, 4)"/>').a[0] == 5
    assert "cannot take 3 arguments" in get_error_message('<attgen type="formula" expr="hypot(3, 4, 5)"/>')


def test_a_concept_receives_its_inputs_in_the_declared_order(example):
    frame = sample_dataset(
        NORMALS, '<concept attname="y" type="spiral" inputs="x3;x1" task="regression" phase="0"/>'
    )
    expected = np.cos(np.arctan2(frame.x1, frame.x3) - np.pi / 2 * np.hypot(frame.x1, frame.x3))
    assert frame.y.tolist() == pytest.approx(expected)


def test_a_goal_solves_for_a_metafeature(example):
    spec = load_dataset(
        '<param name="m" min="-2" max="2"/><attgen type="normal" mean="${m}"/>',
        '<goal feature="positive_share" value=".84" tolerance=".01"/>',
    )
    assert float(spec.params["m"]) == pytest.approx(1, abs=0.1)


def test_describe_includes_metafeatures_by_default(example):
    frame = sample_dataset(NORMALS, rows=50)
    assert datagen.describe(frame)["positive_share"] == (frame.to_numpy() > 0).mean()


def test_the_manifest_names_the_used_plugins_and_verify_needs_them(cli):
    with isolate_plugins():
        assert cli("build", write_spec(DATASET), "-o", "d.csv", "--truth", "--plugin", EXAMPLE).status == 0
        assert cli("verify", "d.csv", "--rebuild").status == 0
    versions = json.loads(Path("d.csv.json").read_text())["plugins"]
    assert list(versions) == ["concept spiral", "distribution levy", "function atan2"]
    result = cli("verify", "d.csv")
    assert result.status == 2
    assert "needs the plugin 'concept spiral'" in result.err


def test_an_unused_plugin_changes_no_file(cli, contents):
    cli("build", ROOT / "specs/first.xml", "-o", "a/")
    cli("build", ROOT / "specs/first.xml", "-o", "b/", "--plugin", EXAMPLE)
    assert contents("a") == contents("b")


@pytest.mark.parametrize(
    "element",
    [
        '<attgen type="absent"/>',
        '<concept type="absent"/>',
        '<attgen type="formula" expr="absent(x1)"/>',
        '<attgen type="normal" mean="${absent(1)}"/>',
        '<param name="m" min="0" max="1"/><goal feature="absent" value="1"/>',
    ],
)
def test_an_absent_plugin_is_refused_by_name_and_not_imported(element, tmp_path, monkeypatch):
    (tmp_path / "absent.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(DatagenError, match=r"<text>:3: .*absent.*--plugin"):
        load_dataset(NORMALS, element)
    assert "absent" not in sys.modules


def test_an_edit_makes_only_its_datasets_stale(cli):
    def build(offset):
        cli("build", write_spec(SUITE), "-o", "out", "--jobs", 1, "--plugin", write_shift_plugin(offset))
        return {path.name: path.stat().st_ino for path in Path("out").glob("*.arff")}

    inodes = build(1)
    assert build(1) == inodes
    assert {name for name, inode in build(2).items() if inode != inodes[name]} == {
        "used_r1.arff",
        "used_r2.arff",
    }
    assert datagen.read("out/used_r1.arff").s[0] == 2


def test_a_spec_of_a_replaced_plugin_is_not_built(cli):
    datagen.load_plugin(write_shift_plugin(1))
    spec = load_dataset(NORMALS, SHIFTED)
    datagen.load_plugin(write_shift_plugin(2))
    with pytest.raises(DatagenError, match="has changed since this spec was loaded"):
        spec.build("d.csv")


@pytest.mark.slow
def test_an_edit_makes_only_its_runs_new_and_replaces_its_metafeatures(cli):
    def count_runs(offset):
        datagen.load_plugin(write_shift_plugin(offset))
        results = datagen.run(data=SUITE, algorithms="stump", evaluation="holdout", jobs=1)
        assert set(results["status"]) == {"done"}
        return datagen.db.query("select count(*) as n from runs").n[0]

    assert [count_runs(1), count_runs(1), count_runs(2)] == [4, 4, 6]
    query = "select value from metafeatures join datasets on datasets.id = dataset_id "
    query += "where metafeatures.name = 'offset' and datasets.name like 'unused%'"
    assert datagen.db.query(query).value.tolist() == [2, 2]


def raise_error(*_):
    raise KeyError("defect")


ERROR_PATTERN = (
    rf"the plugin \S+ 'bad' raised KeyError at .*test_plugins.py:{raise_error.__code__.co_firstlineno + 1}"
)


@pytest.mark.parametrize(
    ("register", "definition", "element"),
    [
        (datagen.register_function, raise_error, '<attgen type="formula" expr="bad(x1)"/>'),
        (
            datagen.register_distribution,
            dataclass(frozen=True)(type("Bad", (Normal,), {"ppf": raise_error})),
            '<attgen type="bad"/>',
        ),
        (
            datagen.register_concept,
            dataclass(frozen=True)(type("Bad", (datagen.Concept,), {"compute_scores": raise_error})),
            '<concept type="bad"/>',
        ),
    ],
)
def test_an_exception_has_the_lines_of_the_spec_and_the_plugin(register, definition, element):
    register("bad")(definition)
    with pytest.raises(DatagenError, match=f"<text>:3: .*{ERROR_PATTERN}"):
        sample_dataset(NORMALS, element)


def test_an_exception_in_a_metafeature_has_its_line():
    datagen.register_metafeature("bad")(raise_error)
    with pytest.raises(DatagenError, match=ERROR_PATTERN):
        datagen.describe(np.eye(3), target=False, features="bad")


@pytest.mark.parametrize("function", [lambda x: x.sum(), lambda x: None, lambda x: x[:, None]])
def test_a_function_must_return_a_number_for_each_row(function):
    datagen.register_function("bad")(function)
    assert "return one number for each row" in get_error_message(
        NORMALS, '<attgen type="formula" expr="bad(x1)"/>'
    )


@pytest.mark.parametrize(
    ("register", "name", "definition", "message"),
    [
        (datagen.register_function, "sin", np.sin, "is a built-in function"),
        (datagen.register_function, "uniform", np.sin, "is a built-in function"),
        (datagen.register_function, np.sin, np.sin, "not a valid function name"),
        (datagen.register_metric, "accuracy", len, "is a built-in metric"),
        (datagen.register_metafeature, "mean_skewness", len, "built-in summary"),
        (datagen.register_distribution, "bad", int, "derive it from"),
        (datagen.register_distribution, "bad", datagen.ContinuousDistribution, "define cdf"),
        (datagen.register_concept, "tree", datagen.Concept, "is a built-in concept"),
    ],
)
def test_an_invalid_registration_is_refused(register, name, definition, message):
    with pytest.raises(DatagenError, match=message):
        register(name)(definition)


@pytest.mark.parametrize("source", ["x = 1\n1 / 0\n", "x = 1\ndef\n", "import sys\nsys.exit()\n"])
def test_a_broken_file_is_refused_with_its_line(source, cli):
    Path("broken.py").write_text(source)
    result = cli("schema", "--plugin", "broken.py")
    assert result.status == 2
    assert result.err.startswith("broken.py:2: cannot load this plugin")


def test_the_schema_has_the_loaded_types(cli):
    def is_valid(*options):
        schema = etree.XMLSchema(etree.fromstring(cli("schema", *options).out.encode()))
        return schema.validate(etree.fromstring(DATASET))

    assert not is_valid()
    assert is_valid("--plugin", EXAMPLE)


def sample_first_value(text):
    return datagen.load(text).sample_table().get_column("s").values[0]


@pytest.mark.slow
def test_a_worker_receives_each_edit_and_an_unpicklable_plugin_fails_only_its_users(cli):
    lock, worker = threading.Lock(), Worker()
    datagen.register_function("locked")(lambda x: x + lock.locked())
    try:
        for offset in (1, 2):
            datagen.load_plugin(write_shift_plugin(offset))
            Path("shift.py").unlink()
            assert worker.call(None, sample_first_value, format_dataset(NORMALS, SHIFTED)) == offset
        with pytest.raises(WorkerError, match="'locked' cannot be sent to a worker"):
            worker.call(None, sample_first_value, format_dataset(NORMALS, SHIFTED.replace("shift", "locked")))
    finally:
        worker.stop()


@pytest.mark.slow
def test_a_pickled_spec_brings_its_plugins(example, tmp_path):
    spec = datagen.load(DATASET)
    (tmp_path / "spec.pickle").write_bytes(pickle.dumps(spec))
    script = "import pickle; print(pickle.load(open('spec.pickle', 'rb')).sample().to_csv(), end='')"
    assert run_python("-c", script, cwd=tmp_path).stdout == spec.sample().to_csv(lineterminator="\n")


@pytest.mark.slow
def test_plugins_of_a_script_reach_spawned_processes_and_keep_their_version(tmp_path):
    script = f"""{EXAMPLE.read_text("utf-8")}
import threading
from datagen.parallel.processes import map_in_processes
from datagen.plugins import find_used_plugins
threading.Thread(target=threading.Event().wait, daemon=True).start()
def get_result(text):
    return datagen.load(text).sample_table().columns[-1].values.tolist(), find_used_plugins(text)
results = list(map_in_processes(get_result, [{DATASET!r}] * 2, 2, 2, repr, is_expensive=True))
assert results == [get_result({DATASET!r})] * 2
print(results[0][1])
"""
    first, second = (run_python("-c", script, cwd=tmp_path) for _ in range(2))
    assert "concept spiral" in first.stdout, first.stderr
    assert second.stdout == first.stdout


@pytest.mark.slow
def test_dask_workers_receive_each_edit(cli):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        for offset in (1, 2):
            options = ("--scheduler", cluster.scheduler_address, "--plugin", write_shift_plugin(offset))
            cli("build", write_spec(SUITE), "-o", "out", *options)
            cli("build", write_spec(format_dataset(NORMALS, SHIFTED)), "-o", "d.csv", *options)
            assert datagen.read("out/used_r1.arff").s[0] == offset
            assert datagen.read("d.csv").s[0] == offset
        datagen.register_metric("row_count")(lambda y_true, y_pred: len(y_true))
        data = f'<dataset rows="40">{NORMALS}{SHIFTED}<concept type="formula" expr="x1 > 0"/></dataset>'
        method = evaluation("cv", folds=2, metrics="row_count")
        results = datagen.run(data=data, algorithms="stump", evaluation=method, scheduler=options[1])
        assert results["row_count"].tolist() == [20]


@pytest.mark.slow
def test_the_installed_example_loads_from_its_entry_point(tmp_path):
    build = f"from hatchling.build import build_wheel; print(build_wheel({str(tmp_path)!r}))"
    wheel_name = run_python("-c", build, cwd=EXAMPLE.parent, check=True).stdout.strip()
    with zipfile.ZipFile(tmp_path / wheel_name) as wheel:
        wheel.extractall(tmp_path / "site-packages")
    (tmp_path / "data.xml").write_text(DATASET)
    (tmp_path / "e.xml").write_text(
        '<experiment name="e"><data spec="data.xml"/><algorithm name="stump"/>'
        '<evaluation folds="2" metrics="worst_recall"/></experiment>'
    )
    script = f"""import sys, datagen
datagen.build({str(ROOT / "specs/first.xml")!r}, rows=5)
assert "datagen_example_plugin" not in sys.modules
datagen.build("data.xml", "d.csv")
result = datagen.run("e.xml").iloc[0]
assert 0 < result.worst_recall <= result.recall
"""
    result = run_python("-c", script, search_path=[tmp_path / "site-packages"], cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    version = json.loads((tmp_path / "d.csv.json").read_text())["plugins"]["distribution levy"]
    assert version.startswith("datagen_example_plugin 1.0.0, code ")
