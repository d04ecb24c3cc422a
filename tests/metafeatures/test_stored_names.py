"""Names that are stored in databases and JSON files must not change."""

import hashlib

import pandas as pd

from datagen.formats.reading import load_problem
from datagen.metafeatures import get_feature_names, signature

FRAME = pd.DataFrame({"x": [0.5, 1.5, 2.5, 3.5], "y": list("abab")})


def test_feature_names_and_their_order_are_unchanged():
    digest = hashlib.sha256(" ".join(get_feature_names("all")).encode()).hexdigest()
    assert digest[:16] == "379ac4eddd9007d6"


def test_signature_keys_are_unchanged():
    assert list(signature(load_problem(FRAME).table).to_json()) == ["dataset", "attributes"]


def test_learning_problem_keys_are_unchanged():
    expected = ["target", "task", "target_reason", "task_reason", "ignored"]
    assert list(load_problem(FRAME).problem.to_dict()) == expected
