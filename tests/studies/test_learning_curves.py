import numpy as np
import pytest

from datagen import DatagenError, study
from datagen.runs import FoldScore, Measure

SIZES = [25 * 2**n for n in range(7)]


def create_run(name, compute_error, sizes=SIZES, standard_error=0.001):
    measures = [
        Measure(measure_name, 0.0)
        for measure_name in ("plateau_rows", "dips", "largest_dip", "point_variance")
    ]
    for size in sizes:
        values = {"error": compute_error(size), "error_stddev": 0.0, "train_seconds": size / 100}
        measures += [Measure(key, value, standard_error, size) for key, value in values.items()]
    return {"dataset": "d", "algorithm": name, "method": "curve", "measures": measures}


def compute_steep_error(row_count):
    return 0.05 + 2 / row_count**0.5


def test_a_power_law_is_extrapolated_and_its_crossing_located(store_runs):
    db = store_runs(
        [
            create_run("steep", compute_steep_error),
            create_run("flat", lambda _: 0.2),
            create_run("noisy", lambda _: 0.21, standard_error=0.1),
        ]
    )
    result = study.curves(db).set_index("learner")
    assert list(result.predicted_error) == pytest.approx([compute_steep_error(6400), 0.2, 0.21], abs=0.002)
    assert result.held_out_error["steep"] < 0.003
    assert result.held_out_reach["steep"] == 4
    (crossing,) = result.overtakes.dropna()
    assert crossing == result.overtakes["steep"]
    assert int(crossing.removeprefix("flat at ").split()[0]) == pytest.approx((2 / 0.15) ** 2, rel=0.03)
    assert study.curves(db, rows=100).predicted_error[0] == pytest.approx(compute_steep_error(100))
    assert list(study.curves(db, points=True).train_rows) == SIZES * 3


def test_the_held_out_error_shows_a_curve_that_is_no_power_law(store_runs):
    result = study.curves(store_runs([create_run("late", lambda rows: 0.5 if rows < 800 else 0.1)]))
    assert result.held_out_error[0] == pytest.approx(0.4)


def test_no_error_is_predicted_below_the_smallest_size(store_runs):
    with pytest.raises(DatagenError, match="give 25 or more"):
        study.curves(store_runs([create_run("steep", compute_steep_error)]), rows=24)


def test_two_points_are_not_extrapolated(store_runs):
    assert np.isnan(
        study.curves(store_runs([create_run("short", compute_steep_error, SIZES[:2])])).predicted_error[0]
    )


@pytest.mark.parametrize("costs", [{"example_cost": 0.04}, {"cpu_cost": 4}])
def test_the_best_size_equates_marginal_cost_and_benefit(store_runs, costs):
    result = study.curves(
        store_runs([create_run("steep", compute_steep_error)]), error_cost=1, cases=10_000, **costs
    )
    assert result.best_rows[0] == pytest.approx((10_000 / 0.04) ** (2 / 3), rel=0.05)
    assert result.best_is[0] == "extrapolated"


def test_a_boundary_optimum_is_flagged_and_costs_are_validated(store_runs):
    db = store_runs([create_run("steep", compute_steep_error)])
    assert study.curves(db, error_cost=1, example_cost=0).best_is[0] == "or more"
    for costs in ({"error_cost": 1}, {"error_cost": 1, "cpu_cost": -1}):
        with pytest.raises(DatagenError, match="cost"):
            study.curves(db, **costs)


def create_replicate(replicate, offset, sizes=SIZES):
    def compute_error(size):
        return compute_steep_error(size) + offset

    folds = [
        FoldScore(repeat, 0, size, 100, {"auc": 1 - compute_error(size) + shift}, metrics={"cost": size})
        for size in sizes
        for repeat, shift in enumerate((-0.01, 0.01))
    ]
    return create_run("steep", compute_error, sizes) | {
        "dataset": f"s_r{replicate}",
        "dataset_fields": {"suite": "s", "replicate": replicate, "seed": str(replicate), "origin": "spec"},
        "fold_scores": folds,
    }


def test_replicates_are_pooled_over_their_common_sizes(store_runs):
    db = store_runs([create_replicate(1, -0.02), create_replicate(2, 0.02, SIZES[:-1])])
    points = study.curves(db, points=True)
    assert list(points.error) == pytest.approx([compute_steep_error(size) for size in SIZES[:-1]])
    assert list(points.error_se) == pytest.approx([0.02] * 6)
    assert list(study.curves(db).dataset) == ["s"]
    assert list(study.curves(db, pool=False).dataset) == ["s_r1", "s_r2"]


def test_a_curve_takes_a_score_or_an_expression(store_runs):
    db = store_runs([create_replicate(1, 0)])
    (curve,) = study.curves(db, measure="auc").itertuples()
    assert curve.value_se == pytest.approx(0.01)
    assert curve.predicted_value == pytest.approx(1 - compute_steep_error(6400), abs=0.002)
    assert study.curves(db, measure="2 * error").value_se[0] == pytest.approx(0.002)
    assert list(study.curves(db, measure="cost", points=True).value) == SIZES
