import numpy as np
import pandas as pd
import pytest
from scipy import stats

from datagen import DatagenError, study
from datagen.studies.adjustment import adjust_contrasts
from datagen.studies.least_squares import find_independent_columns, fit_clustered
from datagen.studies.statistics import Contrast


def simulate_sampled_design(seed=0, slope=-0.05, point_count=48, has_derived=False):
    """Runs of two learners, in which `b` has a large effect and `a` the small effect `slope`."""
    rng, runs = np.random.default_rng(seed), []
    for point in range(point_count):
        a, b, unit_effect = *rng.random(2).tolist(), rng.normal(0, 0.01)
        data = {"a": a, "b": b} | ({"total": a + b} if has_derived else {})
        for name, offset in (("knn", 0), ("tree", 0.1 * a)):
            accuracy = 0.85 + slope * a - 0.4 * b + offset + unit_effect + rng.normal(0, 0.005)
            runs.append({"dataset": f"p{point}", "algorithm": name, "accuracy": accuracy, "data": data})
    return runs


def test_estimates_and_shares_equal_those_of_statsmodels(store_runs):
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    runs, formula = simulate_sampled_design(), "accuracy ~ algorithm * (a + b)"
    frame = pd.DataFrame(run | run["data"] for run in runs)
    result, expected = study.regress(formula, store_runs(runs)), ols(formula, frame).fit()
    assert result.set_index("term").estimate.to_dict() == pytest.approx(expected.params.to_dict())
    expected_shares = anova_lm(expected, typ=2).sum_sq.drop("Residual") / expected.centered_tss
    shares = result.groupby("source").variance_share.sum().drop("Intercept")
    assert shares.to_dict() == pytest.approx(expected_shares.to_dict())


def test_the_default_formula_finds_planted_slopes_and_interactions(store_runs):
    result = study.regress(db=store_runs(simulate_sampled_design()))
    assert set(result.term[result.significant.eq(True)]) == {"a", "b", "learner[T.tree]:a"}


def test_a_balanced_design_gives_the_paired_t_test():
    values = np.random.default_rng(0).normal(size=(4, 2))
    design = np.column_stack([np.ones(8), np.tile([0, 1], 4)])
    estimate = fit_clustered(design, values.ravel(), np.repeat(np.arange(4), 2)).coefficients[1]
    assert estimate.p_value == pytest.approx(stats.ttest_rel(values[:, 1], values[:, 0]).pvalue)


def test_single_row_units_give_hc2_errors():
    from statsmodels.regression.linear_model import OLS

    rng = np.random.default_rng(0)
    design, values = np.column_stack([np.ones(15), rng.lognormal(size=(15, 2))]), rng.normal(size=15)
    errors = [
        estimate.standard_error for estimate in fit_clustered(design, values, np.arange(15)).coefficients
    ]
    assert errors == pytest.approx(OLS(values, design).fit().HC2_se)


@pytest.mark.slow
@pytest.mark.parametrize("unit_count", [4, 10])
def test_the_null_is_rejected_at_the_nominal_rate_with_few_unequal_units(unit_count):
    rng, p_values = np.random.default_rng(1), []
    units = np.repeat(np.arange(unit_count), 4 + 3 * np.arange(unit_count))
    for _ in range(600):
        design = np.column_stack([np.ones(len(units)), rng.lognormal(size=unit_count)[units]])
        values = rng.normal(size=unit_count)[units] + rng.normal(size=len(units))
        p_values.append(fit_clustered(design, values, units).coefficients[1].p_value)
    assert np.mean(np.array(p_values) < 0.05) < 0.075


def test_a_level_in_one_unit_has_no_test():
    design = np.column_stack([np.ones(6), np.arange(6) < 2])
    fit = fit_clustered(design, np.arange(6.0) ** 2, np.repeat(np.arange(3), 2))
    assert np.isnan(fit.coefficients[1].p_value)


def test_dependent_columns_are_found_in_order():
    design = np.array([[1, 1, 2, 0, 1], [1, 2, 3, 0, 0], [1, 3, 4, 0, 0.0]])
    assert find_independent_columns(design) == [0, 1, 4]


def test_a_constant_factor_is_named_in_a_note(store_runs):
    notes = study.regress("accuracy ~ b + C(a > 2)", store_runs(simulate_sampled_design())).attrs["notes"]
    assert "Left out, since a factor has only one level: C(a > 2)." in notes


def test_the_levels_of_a_category_can_replace_the_intercept(store_runs):
    db = store_runs(simulate_sampled_design())
    expected = study.regress("algorithm + b", db).variance_share.sum()
    assert study.regress("algorithm + b - 1", db).variance_share.sum() == pytest.approx(expected)


def test_terms_and_measures_are_expressions(store_runs):
    db = store_runs(simulate_sampled_design())
    expected = study.regress("accuracy ~ b", db).estimate[1]
    assert study.regress("1 - accuracy ~ I(2 * data.b)", db).estimate[1] == pytest.approx(-expected / 2)
    assert list(study.regress("C(a > .5)", db).source) == ["Intercept", "C(a > .5)"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("accuracy ~ a +", "formula"),
        ("accuracy ~ c", "nothing is named"),
        ("open('x')", "no function"),
        ("1", "no factor"),
        ("accuracy ~", "no term after ~"),
        ("accuracy ~ a - 1", "no intercept"),
        ("accuracy ~ C(a > 2)", r"varies in these runs: C\(a > 2\)"),
        ("accuracy ~ I(0 * a + 1)", "varies in these runs"),
    ],
)
def test_a_bad_formula_is_refused(store_runs, formula, message):
    with pytest.raises(DatagenError, match=message):
        study.regress(formula, store_runs(simulate_sampled_design(point_count=4)))


@pytest.mark.parametrize("has_derived", [False, True])
def test_effect_adjusts_a_sampled_factor_for_the_independent_others(store_runs, has_derived):
    db = store_runs(simulate_sampled_design(has_derived=has_derived))
    last_quartile = study.effect("a", db, where="algorithm == 'knn'").iloc[-1]
    assert last_quartile.significant
    assert last_quartile.low < -0.05 * 0.75 < last_quartile.high


def test_an_expression_has_the_direction_of_its_measures(store_runs):
    runs = simulate_sampled_design(point_count=8)
    db = store_runs([*runs, {"dataset": "p0", "algorithm": "knn", "status": "failed", "seed": 1}])
    assert study.compare(db, measure="1 - accuracy").learner[0] == "tree"
    with pytest.raises(DatagenError, match="which way"):
        study.compare(db, measure="abs(accuracy - .7)")


@pytest.mark.slow
def test_an_adjusted_effect_holds_its_level_under_the_null():
    rng, p_values = np.random.default_rng(2), []
    for _ in range(200):
        covariates = pd.DataFrame({"b": rng.random(16)})
        values = covariates.b + rng.normal(0, 0.1, 16)
        table = pd.DataFrame({"level": ["low", "high"] * 8, "unit": range(16), "block": 0, "value": values})
        unadjusted = ({"level": "high", "baseline": "low"}, Contrast(0, 1, 14, 16))
        p_values.append(adjust_contrasts([unadjusted], table, covariates)[0][1].p_value)
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
