"""Dataclass fields that `recommend`, `search` and `cover` write as JSON keys."""

from dataclasses import fields

import pytest

from datagen.advice.candidates import Candidate
from datagen.advice.recommendation import Change, Neighbour, RankingEntry, Reason, Recommendation, Strategy
from datagen.advice.searching.need import Need
from datagen.advice.searching.result import SearchResult
from datagen.advice.searching.trials import Trial
from datagen.coverage.evenness import Evenness, FeatureHistogram
from datagen.coverage.gaps import FeatureRange, Region, Span
from datagen.coverage.scores import Scores

EXPECTED_KEYS = {
    Candidate: "algorithm params preprocess step_params",
    RankingEntry: "algorithm settings preprocess expected low high ties_with_best seconds a3r",
    Strategy: "preprocess algorithm settings expected gain",
    Change: "preprocess feature before after",
    Neighbour: "dataset distance generated best score",
    Reason: "feature value typical favours over",
    Recommendation: "dataset target task measure known_datasets ranking strategies changes nearest reasons "
    "unfamiliar notes problem",
    Need: "accuracy time size interpretability",
    Trial: "candidate state elapsed folds score objective error",
    SearchResult: "dataset target task measure method members score low high validation_score train_rows "
    "holdout_rows seconds interrupted notes code problem trials",
    Evenness: "features mean pairs",
    FeatureHistogram: "feature low high counts outside evenness",
    FeatureRange: "feature suite reference inside difference gives_away",
    Region: "rule datasets",
    Span: "min median max",
    Scores: "coverage converse auc",
}


@pytest.mark.parametrize("result_type", EXPECTED_KEYS)
def test_json_keys_are_stable(result_type):
    names = [field.name for field in fields(result_type) if not field.name.startswith("_")]
    assert names == EXPECTED_KEYS[result_type].split()
