"""Failed and unconverged runs, and the direction and cutoff of imported measures."""

from itertools import product

import pytest

import datagen
from datagen import DatagenError, study
from datagen.expdb import open_database
from datagen.runs import Measure

from .test_error_rates import simulate_curves, simulate_decompositions, simulate_stresses

HEADER = "@relation r\n@attribute instance_id string\n@attribute repetition numeric\n"


def simulate_solvers(status="timeout"):
    """`fragile` scores higher on the 6 datasets that it finishes, and fails on the other 14."""
    for index in range(20):
        yield {"dataset": f"d{index}", "algorithm": "robust", "accuracy": 0.6 + index / 100}
        outcome = {"accuracy": 0.9} if index < 6 else {"status": status}
        yield {"dataset": f"d{index}", "algorithm": "fragile"} | outcome


@pytest.fixture
def import_runs(tmp_path):
    """Imports 12 instances on which each algorithm has one (value, runstatus)."""

    def import_outcomes(description, **outcomes):
        (tmp_path / "description.txt").write_text(f"scenario_id: s\nperformance_measures: [m]\n{description}")
        rows = (f"p{index},1,{name},{outcomes[name]}\n" for index, name in product(range(12), outcomes))
        (tmp_path / "algorithm_runs.arff").write_text(
            f"{HEADER}@attribute algorithm string\n@attribute m numeric\n"
            f"@attribute runstatus {{ok,timeout,crash}}\n@data\n{''.join(rows)}"
        )
        (tmp_path / "feature_values.arff").write_text(f"{HEADER}@attribute size numeric\n@data\np0,1,1\n")
        with open_database(tmp_path / "s.db", create=True) as database:
            database.import_from(tmp_path)
        return tmp_path / "s.db"

    return import_outcomes


@pytest.mark.parametrize("status", ["failed", "crashed", "timeout"])
def test_compare_ranks_a_failure_last(store_runs, status):
    result = study.compare(store_runs(simulate_solvers(status))).set_index("learner")
    assert result.mean_rank.to_dict() == pytest.approx({"robust": 1.3, "fragile": 1.7})
    assert result["mean"]["fragile"] == pytest.approx(6 * 0.9 / 20)
    assert result.failed["fragile"] == 14
    assert not result.ties_with_best["fragile"]


def test_a_failure_ranks_below_the_worst_possible_score(store_runs):
    runs = [{"dataset": "d", "algorithm": "a", "status": "failed"}, {"dataset": "d", "accuracy": 0.0}]
    assert list(study.compare(store_runs(runs)).mean_rank) == [1, 2]


def test_effect_counts_failures(store_runs):
    result = study.effect("algorithm", store_runs(simulate_solvers()), baseline="robust")
    assert result.effect[0] == pytest.approx(0.27 - 0.695)


def test_effect_on_folds_counts_failures(store_runs):
    runs = [
        {"dataset": "d", "settings": {"leaf": 1}, "accuracy": 0.7, "folds": [0.6, 0.7, 0.8]},
        {"dataset": "d", "settings": {"leaf": 2}, "status": "timeout"},
    ]
    assert study.effect("leaf", store_runs(runs)).effect[0] == pytest.approx(-0.7)


def test_no_margin_makes_a_failure_win(store_runs):
    runs = [run | {"accuracy": 0.1} if run["algorithm"] == "robust" else run for run in simulate_solvers()]
    assert list(study.mine(store_runs(runs), margin=10)["then"]) == ["robust"]


@pytest.mark.parametrize(
    ("name", "simulate"), [("curves", simulate_curves), ("diagnose", simulate_decompositions)]
)
def test_a_failed_run_is_listed_last(store_runs, tmp_path, name, simulate):
    first, *others = simulate(1)
    db = store_runs([first | {"status": "crashed", "measures": ()}, *others])
    assert list(study(name, db).status) == ["done", "done", "done", "crashed"]


def test_the_report_counts_failed_runs(store_runs, tmp_path):
    runs = [*simulate_curves(1), *simulate_decompositions(1)]
    for index in (0, -1):
        runs[index] |= {"status": "crashed", "measures": ()}
    datagen.report(store_runs([*runs, *simulate_solvers()]), tmp_path / "report.html")
    assert "14 of 40 runs failed" in (tmp_path / "report.html").read_text("utf-8")


def test_profile_gives_a_failure_no_skill(store_runs):
    runs = [
        run | {"status": "failed"} if "missing" in run["dataset"] else run for run in simulate_stresses(2)
    ]
    assert study.profile(store_runs(runs)).missing[0] == 0


def test_a_failure_needs_the_direction_of_the_measure(store_runs):
    runs = [run | {"measures": [Measure("m", run.get("accuracy"))]} for run in simulate_solvers()]
    with pytest.raises(DatagenError, match="which way"):
        study.effect("algorithm", store_runs(runs), measure="m")


@pytest.mark.parametrize(("maximize", "expected"), [("true", "high"), ("false", "low")])
def test_the_imported_direction_is_used(import_runs, maximize, expected):
    db = import_runs(f"maximize: [{maximize}]", low="1,ok", high="2,ok")
    assert study.compare(db).learner[0] == expected


@pytest.mark.parametrize("outcome", ["?,timeout", "0.1,crash", "100,timeout"])
def test_a_failure_costs_the_cutoff(import_runs, outcome):
    description = "maximize: [false]\nperformance_type: [runtime]\nalgorithm_cutoff_time: 100"
    result = study.compare(import_runs(description, broken=outcome, slow="90,ok"))
    assert list(zip(result.learner, result["mean"], strict=True)) == [("slow", 90), ("broken", 100)]


def test_a_run_beyond_the_cutoff_is_a_timeout(import_runs):
    description = "maximize: [false]\nperformance_type: [runtime]\nalgorithm_cutoff_time: 100"
    assert list(study.compare(import_runs(description, late="101,ok", slow="90,ok")).failed) == [0, 12]


def test_the_time_cutoff_does_not_limit_a_solution_quality(import_runs):
    description = "maximize: [false]\nperformance_type: [solution_quality]\nalgorithm_cutoff_time: 100"
    assert list(study.compare(import_runs(description, a="500,ok", b="900,ok"))["mean"]) == [500, 900]


@pytest.mark.parametrize("name", ["effect", "compare", "mine"])
def test_unconverged_runs_are_reported(store_runs, name):
    runs = [run | {"converged": run["algorithm"] != "robust"} for run in simulate_solvers()]
    assert "20 of 40 runs did not converge (robust: 20)" in " ".join(
        study(name, db=store_runs(runs)).attrs["notes"]
    )


def test_a_significantly_worse_learner_is_not_first_despite_its_rank(store_runs):
    runs = []
    for index in range(40):
        outcome = {"accuracy": 0.701 + index / 1000} if index < 22 else {"status": "timeout"}
        runs.append({"dataset": f"d{index}", "algorithm": "fragile"} | outcome)
        runs.append({"dataset": f"d{index}", "algorithm": "robust", "accuracy": 0.7 + index / 1000})
    result = study.compare(store_runs(runs))
    assert list(result.learner) == ["robust", "fragile"]
    assert list(result.ties_with_best) == [True, False]
