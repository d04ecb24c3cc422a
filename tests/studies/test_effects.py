import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from datagen import DatagenError, study
from datagen.studies.effects import iter_baseline_contrasts, tabulate_contrasts


def simulate_factorial(replicate_count=6, seed=0):
    """Yield runs in which flip costs .1, leaf=5 gains .02 if flip > 0, and colour has no effect."""
    rng = np.random.default_rng(seed)
    for replicate in range(1, replicate_count + 1):
        level = rng.uniform(0.6, 0.9)
        for flip, colour, leaf in product((0, 0.2), ("red", "<b>"), (1, 5)):
            yield {
                "dataset": f"s_flip={flip}_colour={colour}_r{replicate}",
                "dataset_fields": {"suite": "s", "replicate": replicate, "seed": str(replicate)},
                "data": {"flip": flip, "colour": colour, "percent": 100 * flip},
                "settings": {"leaf": leaf},
                "accuracy": level - flip / 2 + 0.02 * (leaf == 5) * (flip > 0) + rng.normal(0, 0.003),
            }


def test_planted_effects_are_found_and_a_factor_without_one_is_not(store_runs):
    result = study.effect(db=store_runs(simulate_factorial())).set_index("factor")
    assert result.significant.to_dict() == {
        "data.colour": False,
        "data.flip": True,
        "data.percent": True,
        "param.leaf": True,
    }
    assert result.low["data.flip"] < -0.09 < result.high["data.flip"] < result.low["data.flip"] + 0.02
    assert result.paired.all()
    assert set(result.units) == {6}


def test_the_interval_is_the_paired_one_over_replicates(store_runs):
    runs = list(simulate_factorial())
    (row,) = study.effect("leaf", store_runs(runs), where="data.flip > .1 and colour == 'red'").itertuples()
    scores = [run["accuracy"] for run in runs if run["dataset"].startswith("s_flip=0.2_colour=red")]
    expected = stats.ttest_rel(scores[1::2], scores[::2])
    assert (row.low, row.high, row.p_value) == pytest.approx(
        (*expected.confidence_interval(), expected.pvalue)
    )


def test_by_and_baseline(store_runs):
    result = study.effect("leaf", store_runs(simulate_factorial()), by="flip", baseline=5.0)
    assert list(result.within) == ["algorithm=tree, flip=0", "algorithm=tree, flip=0.2"]
    assert list(result.significant) == [False, True]
    assert result.effect[1] == pytest.approx(-0.02, abs=0.004)


def test_the_false_positive_rate_holds_with_correlated_cells():
    rng, false_positive_count = np.random.default_rng(0), 0
    table = pd.DataFrame(product(range(5), "ab", range(6)), columns=["unit", "level", "block"])
    table["block"] += 6 * table.unit
    for _ in range(60):
        table["value"] = np.repeat(rng.normal(size=10), 6) + rng.normal(0, 0.1, 60)
        false_positive_count += tabulate_contrasts(
            list(iter_baseline_contrasts(table, "a")), 0.05
        ).significant[0]
    assert false_positive_count <= stats.binom.ppf(0.99, 60, 0.05)


def test_one_replicate_gives_no_interval(store_runs):
    result = study.effect("flip", store_runs(simulate_factorial(1)))
    assert result.low.isna().all()
    assert result.significant.isna().all()
    assert "add replicates" in " ".join(result.attrs["notes"])


def test_a_sampled_factor_and_a_meta_feature_are_binned_and_unpaired(store_runs):
    noise, other = np.random.default_rng(0).random((2, 40))
    runs = [
        {
            "dataset": f"s_p{index:04}_r{replicate}",
            "dataset_fields": {"suite": "s", "replicate": replicate, "seed": f"{index}{replicate}"},
            "data": {"noise": noise[index], "other": other[index]},
            "accuracy": 1 - noise[index],
        }
        for index, replicate in product(range(40), (1, 2))
    ]
    db = store_runs(runs, {run["dataset"]: {"entropy": run["data"]["noise"]} for run in runs})
    result = study.effect(["noise", "other", "entropy"], db).groupby("factor").last()
    assert list(result.significant) == [True, False, True]
    assert set(result.units) == {20}
    assert not result.paired.any()
    assert "association" in " ".join(study.effect("entropy", db).attrs["notes"])


def test_a_step_is_compared_with_the_same_chain_without_it(store_runs):
    gains = {"none": 0, "scale": 0.1, "scale;pca(k=2)": 0.13, "select;pca(k=2)": -0.4}
    runs = [
        {"dataset": f"d{index}", "preprocess": chain, "accuracy": 0.5 + index / 50 + gain}
        for index, (chain, gain) in product(range(8), gains.items())
    ]
    (row,) = study.effect("pca", db := store_runs(runs)).itertuples()
    assert (row.level, row.baseline, row.effect) == ("pca(k=2)", "none", pytest.approx(0.03))
    assert list(study.effect("preprocess", db).effect) == pytest.approx([0.1, 0.13, -0.4])


def test_other_settings_are_held_fixed(store_runs):
    setups = [(1, None, 0.7), (5, None, 0.72), (1, 2, 0.5), (1, 3, 0.55)]
    runs = [
        {"dataset": f"d{index}", "settings": {"leaf": leaf, "depth": depth}, "accuracy": score}
        for index, (leaf, depth, score) in product(range(3), setups)
    ]
    result = study.effect(db=store_runs(runs))
    assert dict(zip(result.level, result.effect, strict=True)) == pytest.approx(
        {"3": 0.05, "None": 0.2, "5": 0.02}
    )


def test_evaluations_are_not_averaged_and_each_factor_gets_one_in_which_it_varies(store_runs):
    setups = [("cv", 1, "none", 0.7), ("cv", 5, "none", 0.72), ("holdout", 1, "none", 0.5)]
    setups += [("holdout", 5, "none", 0.9), ("holdout", 1, "pca", 0.4)]
    db = store_runs(
        {
            "dataset": f"d{index}",
            "method": method,
            "settings": {"leaf": leaf},
            "preprocess": step,
            "accuracy": score,
        }
        for index, (method, leaf, step, score) in product(range(3), setups)
    )
    assert list(study.effect(db=db).effect) == pytest.approx([0.02, -0.1])
    assert list(study.effect("leaf", db, by="method").effect) == pytest.approx([0.02, 0.4])


def test_the_command_prints_a_table_or_json(cli, store_runs):
    db = store_runs(simulate_factorial())
    assert "data.flip" in cli("study", "effect", "flip", "--db", db).out.splitlines()[1]
    assert json.loads(cli("study", "effect", "flip", "--db", db, "--json").out)[0]["significant"] is True


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"factor": "flop"}, "did you mean 'flip'"),
        ({"measure": "acuracy"}, "did you mean 'accuracy'"),
        ({"measure": "rmse"}, "no finished run has"),
        ({"where": "flip = 0"}, "=="),
        ({"where": "colour == 'rde'"}, "no label 'rde'"),
        ({"where": "flip > 1"}, "no finished run meets"),
        ({"factor": "flip", "where": "flip > 0"}, "otherwise alike"),
        ({"factor": "flip", "baseline": 3}, "no level '3'"),
        ({"experiment": "plant"}, "did you mean 'planted'"),
        ({"alpha": 5}, "below 1"),
    ],
)
def test_invalid_options_are_reported(store_runs, options, message):
    with pytest.raises(DatagenError, match=message):
        study.effect(db=store_runs(simulate_factorial(2)), **options)


def test_on_one_dataset_the_folds_give_the_corrected_resampled_test(store_runs):
    scores = np.random.default_rng(0).normal([[0.7], [0.75]], 0.03, (2, 10))
    runs = [
        {"dataset": "d", "settings": {"leaf": leaf}, "accuracy": fold_scores.mean(), "folds": fold_scores}
        for leaf, fold_scores in zip((1, 5), scores, strict=True)
    ]
    differences = scores[1] - scores[0]
    statistic = differences.mean() / np.sqrt((1 / 10 + 1 / 9) * differences.var(ddof=1))
    assert study.effect(db=store_runs(runs)).p_value[0] == pytest.approx(2 * stats.t.sf(statistic, 9))


def test_each_by_option_stratifies_the_runs(store_runs, cli):
    db = store_runs(simulate_factorial())
    rows = json.loads(
        cli("study", "effect", "leaf", "--by", "flip", "--by", "colour", "--db", db, "--json").out
    )
    result = {row["within"]: row["effect"] for row in rows}
    stratum_result = study.effect("leaf", db, where="flip == .2 and colour == 'red'")
    assert len(result) == 4
    assert result["algorithm=tree, flip=0.2, colour=red"] == pytest.approx(stratum_result.effect[0])


def test_an_unknown_name_in_a_filter_gets_suggestions(store_runs):
    db = store_runs(simulate_factorial(2))
    with pytest.raises(DatagenError, match="put it in quotes, as 'red'"):
        study.effect("leaf", db, where="colour == red")
    with pytest.raises(DatagenError, match="use one of algorithm, preprocess, colour, flip, percent, leaf"):
        study.effect("leaf", db, where="zzz > 1")
