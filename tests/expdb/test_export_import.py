from dataclasses import replace

import arff
import pandas as pd
import pytest
import yaml

import datagen
from datagen.runs import DatasetDescription, Measure, Outcome


@pytest.fixture
def populated_database(database, create_run_record):
    runs = [
        create_run_record(name, leaf, params={"kind": "tree", "flip": 0.1})
        for name in ("iris", "=SUM(A1)")
        for leaf in (1, 5)
    ]
    database.store_descriptions([(runs[0].dataset, DatasetDescription(metafeatures={"entropy": 1.5}))])
    outcomes = [
        Outcome(scores={"accuracy": index / 7}, measures=(Measure("bias", 0.25),)) for index in range(3)
    ]
    database.store_results(
        "e", None, list(zip(runs, [*outcomes, Outcome("timeout", 'it "hung",\nsadly')], strict=True))
    )
    return database


def read_arff_rows(path):
    with path.open() as file:
        return arff.load(file)["data"]


@pytest.mark.parametrize("format", ["csv", "parquet", "arff"])
def test_a_table_has_a_row_per_run(populated_database, location, cli, tmp_path, format):
    path = tmp_path / f"out.{format}"
    assert cli("db", "export", "-o", path, "--db", location).status == 0
    frame = {"csv": pd.read_csv, "parquet": pd.read_parquet, "arff": datagen.read}[format](path)
    assert list(frame.accuracy[:3]) == pytest.approx([0, 1 / 7, 2 / 7])
    assert list(frame["param.min_samples_leaf"]) == [1, 5, 1, 5]
    assert list(frame["meta.entropy"].fillna(0)) == [1.5, 1.5, 0, 0]
    assert list(frame.loc[0, ["data.kind", "data.flip", "measure.bias"]]) == ["tree", 0.1, 0.25]
    assert frame.dataset[3] == ("'=SUM(A1)" if format == "csv" else "=SUM(A1)")
    assert frame.error[3] == 'it "hung",\nsadly'
    assert format != "arff" or len(read_arff_rows(path)) == 4


def test_aslib_keeps_other_seeds_as_repetitions_and_other_evaluations_apart(
    populated_database, create_run_record, tmp_path
):
    repeated_run = create_run_record(seed=1)
    other_evaluation_run = replace(repeated_run, evaluation=replace(repeated_run.evaluation, key="other"))
    populated_database.store_results(
        "more",
        None,
        [(run, Outcome(scores={"accuracy": 0.9})) for run in (repeated_run, other_evaluation_run)],
    )
    populated_database.export(tmp_path / "scenario", "aslib")
    rows = {
        (row[0], row[1], row[2]): row[3:] for row in read_arff_rows(tmp_path / "scenario/algorithm_runs.arff")
    }
    assert rows["iris", 2, "tree(min_samples_leaf=1)#1"] == [0.9, "ok"]
    assert rows["=SUM(A1)", 1, "tree(min_samples_leaf=1)#2"] == [None, "not_applicable"]
    assert rows["=SUM(A1)", 1, "tree(min_samples_leaf=5)"] == [None, "timeout"]
    populated_database.export(tmp_path / "scenario", "aslib", "bias", "e")
    description = yaml.safe_load((tmp_path / "scenario/description.txt").read_text())
    assert (description["performance_measures"], description["maximize"]) == (["bias"], [False])


@pytest.mark.slow
def test_a_published_scenario_imports_once_and_round_trips(database, shared, tmp_path):
    source = shared / "data/metadata/OPENML-WEKA-2017"
    assert database.import_from(source) == 105 * 30
    assert database.import_from(source) == 0
    query = "select accuracy from results where dataset = '2097' and algorithm = '2361_weka.OneR'"
    assert list(database.query(query).accuracy) == [0.591913]
    database.export(tmp_path / "again", "aslib")
    for name in ("algorithm_runs.arff", "cv.arff"):
        assert sorted(read_arff_rows(tmp_path / "again" / name)) == sorted(read_arff_rows(source / name))
    expected, actual = (
        datagen.read(directory / "feature_values.arff").astype({"instance_id": str}).set_index("instance_id")
        for directory in (source, tmp_path / "again")
    )
    pd.testing.assert_frame_equal(actual, expected.dropna(axis=1, how="all"), check_like=True)


def test_an_invalid_scenario_directory_is_refused(cli, tmp_path):
    assert "description.txt: an ASlib scenario needs this file" in cli("db", "import", tmp_path).err
    (tmp_path / "description.txt").write_text("scenario_id: !!python/object/apply:os.mkdir [made]")
    assert "this is not YAML" in cli("db", "import", tmp_path).err
    assert not (tmp_path / "made").exists()


def write_scenario(directory, rows):
    directory.mkdir()
    (directory / "description.txt").write_text(
        "scenario_id: solvers\nperformance_measures: [gain]\nmaximize: [true]\n"
        "performance_type: [runtime]\nalgorithm_cutoff_time: 1800\nalgorithm_cutoff_memory: 4096\n"
    )
    header = "@relation r\n@attribute instance_id string\n@attribute repetition numeric\n"
    (directory / "algorithm_runs.arff").write_text(
        f"{header}@attribute algorithm string\n@attribute gain numeric\n@attribute runstatus string\n@data\n"
        + "".join(",".join("?" if cell is None else str(cell) for cell in row) + "\n" for row in rows)
    )
    (directory / "feature_values.arff").write_text(f"{header}@attribute size numeric\n@data\np0,1,4\n")
    return directory


def test_aslib_round_trip_preserves_the_measure_and_every_failure(database, tmp_path):
    rows = [
        ["p0", 1, "good", 3, "ok"],
        ["p0", 1, "never", None, "memout"],
        ["p1", 1, "good", 1800, "timeout"],
        ["p1", 1, "never", None, "other"],
        ["p2", 1, "good", None, "crash"],
        ["p2", 1, "never", 0, "not_applicable"],
    ]
    source = write_scenario(tmp_path / "source", rows)
    assert database.import_from(source) == len(rows)
    assert database.import_from(source) == 0
    assert database.get_status()[0]["skipped"] == 1
    database.export(tmp_path / "copy", "aslib")
    assert read_arff_rows(tmp_path / "copy/algorithm_runs.arff") == rows
    expected, actual = (
        yaml.safe_load((tmp_path / name / "description.txt").read_text()) for name in ("source", "copy")
    )
    assert {key: actual[key] for key in expected} == expected | {"scenario_id": "copy"}
    with pytest.raises(datagen.DatagenError, match="an input"):
        database.export(source / "algorithm_runs.arff")


def test_aslib_folds_are_grouped_by_unit(create_run_record, tmp_path):
    runs = []
    for replicate in range(12):
        for point in "abc":
            run = create_run_record(f"{point}_r{replicate}", timeout=30)
            dataset = replace(run.dataset, suite="suite", replicate=replicate, seed=str(replicate))
            runs.append((replace(run, dataset=dataset), Outcome(scores={"accuracy": 0.5})))
    with datagen.open_database(tmp_path / "results.db", create=True) as database:
        database.store_results("e", None, runs)
        database.export(tmp_path / "scenario", "aslib")
    assignments = {(name[2:], fold) for name, _, fold in read_arff_rows(tmp_path / "scenario/cv.arff")}
    assert len(assignments) == 12
    assert {fold for _, fold in assignments} == set(range(1, 11))
    assert yaml.safe_load((tmp_path / "scenario/description.txt").read_text())["algorithm_cutoff_time"] == 30


@pytest.mark.parametrize("name", ["data.csv", "test.csv", "other.db", "scenario/cv.arff"])
def test_export_overwrites_a_protected_file_only_with_force(name, create_run_record, cli, tmp_path):
    run = create_run_record()
    run = replace(
        run,
        dataset=replace(run.dataset, path=str(tmp_path / "data.csv")),
        evaluation=replace(run.evaluation, options={"path": str(tmp_path / "test.csv")}),
    )
    with datagen.open_database(create=True) as database:
        database.store_results("e", None, [(run, Outcome(scores={"accuracy": 0.5}))])
        database.export("scenario", "aslib")
    path = tmp_path / name
    if path.suffix == ".db":
        datagen.open_database(path, create=True).close()
    else:
        with path.open("a") as file:
            file.write("% edited\n")
    expected_content = path.read_bytes()
    arguments = ("scenario", "--format", "aslib") if path.suffix == ".arff" else (name, "--format", "csv")
    assert "--force" in cli("db", "export", "-o", *arguments).err
    assert path.read_bytes() == expected_content
    assert cli("db", "export", "--force", "-o", *arguments).status == 0
    assert path.read_bytes() != expected_content


@pytest.mark.parametrize("is_copy", [False, True])
def test_export_protects_the_input_of_a_relocated_project(is_copy, create_run_record, cli, tmp_path):
    original_path = tmp_path / "original" / "data.csv"
    original_path.parent.mkdir()
    for path in [tmp_path / "data.csv", *[original_path] * is_copy]:
        path.write_text("x,y\n1,a\n")
    run = create_run_record()
    run = replace(run, dataset=replace(run.dataset, path=str(original_path)))
    with datagen.open_database(create=True) as database:
        database.store_results("e", None, [(run, Outcome(scores={"accuracy": 0.5}))])
    assert "--force" in cli("db", "export", "-o", "data.csv").err
