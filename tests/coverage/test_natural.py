import numpy as np
import pytest

import datagen
from datagen.coverage.filling import get_natural_suite_path


@pytest.mark.parametrize("seed", [1, 77])
def test_every_dataset_is_valid_and_as_its_parameters_say(seed):
    for cell in datagen.load(get_natural_suite_path(), seed=seed).with_size(8):
        frame = cell.sample()
        assert frame.shape == (cell.params["rows"], cell.params["attributes"] + 1)
        assert len(frame["class"].cat.categories) == cell.params["classes"]


@pytest.mark.slow
def test_the_truth_is_known_and_predicts_the_labels():
    cells = datagen.load(get_natural_suite_path(), {"tolerance": 0.01}).with_size(64)
    small = [cell for cell in cells if cell.params["attributes"] * cell.params["classes"] < 16]
    for cell in [cell for cell in small if not cell.params["incomplete"]][:3]:
        spec = cell.load()
        probabilities = spec.sample_truth(rows=20_000).filter(regex="^p_").to_numpy()
        error = np.mean(probabilities.argmax(axis=1) != spec.sample(rows=20_000)["class"].cat.codes)
        assert not spec.truth.is_lower_bound
        assert error == pytest.approx(spec.truth.bayes_error, abs=0.012)
