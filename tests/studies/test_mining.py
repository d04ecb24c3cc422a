from itertools import product

import numpy as np
import pytest

from datagen import study

MODELS = ["tree", "rules", "associations"]


def store_simulated_winners(store_runs, choose_winner, replicate_count=1):
    rng, runs, features = np.random.default_rng(0), [], {}
    for point in range(60):
        data = {"kind": str(rng.choice(["smooth", "rough"])), "noise": round(rng.random(), 2)}
        winner, point_features = choose_winner(data, rng), {f"f{index}": rng.random() for index in range(20)}
        for replicate, name in product(range(1, replicate_count + 1), ("line", "tree")):
            features[dataset := f"s_p{point:04}_r{replicate}"] = point_features
            run = {
                "dataset": dataset,
                "dataset_fields": {"suite": "s", "replicate": replicate, "seed": f"{point}{replicate}"},
                "algorithm": name,
                "data": data,
                "accuracy": 0.7 + 0.1 * (name == winner),
            }
            runs.append(run | {"properties": {"fragmentation": name == "tree"}})
    return store_runs(runs, features)


@pytest.mark.parametrize("model", MODELS)
def test_a_planted_rule_is_found(store_runs, model):
    db = store_simulated_winners(
        store_runs, lambda data, _: "tree" if data["kind"] == "rough" and data["noise"] < 0.6 else "line"
    )
    result = study.mine(db, model=model)
    rule = result[result["then"] == "tree"].iloc[0]
    text = " ".join(result["if"])
    assert "data.kind" in text
    assert "data.noise" in text
    assert "meta." not in text
    assert rule.confidence > 0.85
    assert rule.held_out_accuracy > 0.85 > 0.75 > rule.default_accuracy


@pytest.mark.parametrize("model", MODELS)
def test_an_interaction_of_property_and_data_is_found(store_runs, model):
    db = store_simulated_winners(store_runs, lambda data, _: "tree" if data["kind"] == "rough" else "line")
    result = study.mine(db, model=model, properties=True)
    assert all(word in result["if"][0] for word in ("fragmentation", "data.kind"))
    assert result.held_out_accuracy[0] == 1
    assert result.default_accuracy[0] == 0.5


@pytest.mark.parametrize("model", MODELS)
def test_random_winners_give_no_rule_even_with_correlated_replicates(store_runs, model):
    db = store_simulated_winners(store_runs, lambda _, rng: rng.choice(["line", "tree"]), replicate_count=5)
    result = study.mine(db, model=model)
    assert result.held_out_accuracy[0] < 0.65
    assert list(result["if"]) == ["always"]


def test_a_tie_is_a_win_for_both(store_runs):
    result = study.mine(
        store_simulated_winners(store_runs, lambda data, _: "tree" if data["kind"] == "rough" else None)
    )
    assert list(result["then"]) == ["tree"]
    assert result.confidence[0] == 1
    assert result.held_out_accuracy[0] == 1
