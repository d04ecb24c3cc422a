"""Rankings of the named learners on real datasets, each left out of the knowledge with its near copies."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from benchmarks.advising import baselines
from benchmarks.advising.common import (
    CACHE_DIRECTORY,
    compute_loss,
    compute_ratio,
    exclude_families,
    format_interval,
    load_real_sources,
)
from datagen.advice.candidates import MEASURES
from datagen.advice.forecast import predict_seconds
from datagen.advice.profile import PROBE_PREFIX
from datagen.advice.rebuild.cache import load_or_compute
from datagen.advice.recommending import create_recommendation
from datagen.advice.shipped import load_shipped_meta_dataset
from datagen.advice.validation import Validation, subsample
from datagen.cli.terminal import print_table
from datagen.metafeatures import Signature, signature, signature_distance
from datagen.runs import CLASSIFICATION

_CURVE_ROW_COUNTS, _CURVE_TEST_ROW_COUNT = (32, 128), 500


def benchmark_methods():
    meta_dataset = load_shipped_meta_dataset(CLASSIFICATION)
    unprobed = _select_default_candidates(_drop_probes(meta_dataset.take(meta_dataset.is_real)))
    probed = _select_default_candidates(meta_dataset.take(meta_dataset.is_real))
    sources = load_real_sources(CLASSIFICATION)

    @cache
    def load_signature(name):
        stored = load_or_compute(
            CACHE_DIRECTORY,
            "signatures",
            name,
            lambda: signature(sources[name].training_data.to_table()).to_json(),
        )
        return Signature.from_json(stored)

    @cache
    def compute_distance(pair):
        return signature_distance(*map(load_signature, pair))

    def rank_by_raynaut(train, name):
        return baselines.rank_by_distance(
            train, [compute_distance(frozenset((name, other_name))) for other_name in train.datasets]
        )

    @cache
    def load_curve(name):
        return np.nan_to_num(
            load_or_compute(
                CACHE_DIRECTORY, "curves", name, partial(_measure_curve, sources[name], unprobed.candidates)
            )
        )

    def rank_by_curves(train, name):
        return baselines.rank_by_curves(
            train, np.array(list(map(load_curve, train.datasets))), load_curve(name)
        )

    _compare_methods(
        meta_dataset,
        {
            "average ranking": _predict_leave_one_out(unprobed, baselines.rank_by_average),
            "nearest neighbours, by meta-features": _predict_leave_one_out(
                unprobed, baselines.rank_by_neighbours
            ),
            "nearest neighbours, by Raynaut's distance": [
                rank_by_raynaut(exclude_families(unprobed, n), n) for n in unprobed.datasets
            ],
            "random forest": _predict_leave_one_out(unprobed, baselines.rank_by_forest),
            "pairwise meta-rules": _predict_leave_one_out(unprobed, baselines.rank_by_meta_rules),
            "partial learning curves": [
                rank_by_curves(exclude_families(unprobed, name), name) for name in unprobed.datasets
            ],
            "the probes alone": _predict_leave_one_out(probed, baselines.rank_by_probes),
            "random forest, with probes": _predict_leave_one_out(probed, baselines.rank_by_forest),
            "ours, without probes": _predict_leave_one_out(
                _drop_probes(meta_dataset), baselines.rank_by_forecast
            ),
            "ours": _predict_leave_one_out(meta_dataset, baselines.rank_by_forecast),
        },
    )


def benchmark_tasks():
    """Measure the gain from generated data, and the calibration of ranges, ties and warnings."""
    for task in MEASURES:
        meta_dataset = load_shipped_meta_dataset(task)
        real, generated = meta_dataset.take(meta_dataset.is_real), meta_dataset.take(~meta_dataset.is_real)
        model = baselines.Forecaster.fit(generated)
        advice = [_compute_advice(meta_dataset, index) for index in np.flatnonzero(meta_dataset.is_real)]
        order = [entry.algorithm for entry in _select_default_candidates(meta_dataset).candidates]
        combined_merits = [
            [-[r.algorithm for r in entry.ranking].index(name) for name in order] for entry in advice
        ]
        losses = _compare_methods(
            meta_dataset,
            {
                "average ranking": _predict_leave_one_out(
                    _select_default_candidates(real), baselines.rank_by_average
                ),
                "ours, from real data": _predict_leave_one_out(real, baselines.rank_by_forecast),
                "ours, from generated data": [model.predict(features).scores for features in real.features],
                "ours, from both": combined_merits,
            },
        )
        saved = losses["ours, from real data"] - losses["ours, from both"]
        print(
            "generated data saves, of the first, and of the first 3:",
            *(format_interval(np.mean, s) for s in saved),
        )
        _print_calibration(
            advice,
            [dict(zip(order, row, strict=True)) for row in _select_default_candidates(real).imputed_scores],
        )


def _compute_advice(meta_dataset, index):
    train, features = (
        exclude_families(meta_dataset, meta_dataset.datasets[index]),
        meta_dataset.features[index],
    )
    ranked = [column for column, candidate in enumerate(meta_dataset.candidates) if not candidate.params]
    return create_recommendation(train, features, ranked, [], predict_seconds(train, features))


def _print_calibration(advice, truths):
    rows = []
    for recommendation, truth in zip(advice, truths, strict=True):
        tied = [truth[row.algorithm] for row in recommendation.ranking if row.ties_with_best]
        rows.append(
            {
                "mean error of the expected score": np.mean(
                    [abs(r.expected - truth[r.algorithm]) for r in recommendation.ranking]
                ),
                "scores inside the 90% range": np.mean(
                    [r.low <= truth[r.algorithm] <= r.high for r in recommendation.ranking]
                ),
                "learners that tie": len(tied),
                "the true best is among them": max(tied) == max(truth.values()),
                "called unfamiliar": recommendation.unfamiliar,
            }
        )
    print_table(
        ("", ""),
        [(name, format_interval(np.mean, [row[name] for row in rows], digits=3)) for name in rows[0]],
    )


def _compare_methods(meta_dataset, merits):
    """`merits` has a row for each real dataset, whose first columns are the named learners."""
    scores = _select_default_candidates(meta_dataset.take(meta_dataset.is_real)).imputed_scores
    losses = {
        method: np.array(
            [
                [
                    compute_loss(s, np.array(m[: len(s)]), trial_count)
                    for s, m in zip(scores, rows, strict=True)
                ]
                for trial_count in (1, 3)
            ]
        )
        for method, rows in merits.items()
    }
    print(
        f"\n{meta_dataset.task}: {meta_dataset.measure} lost on {len(scores)} real datasets, "
        f"{sum(~meta_dataset.is_real)} generated"
    )
    baseline = losses["average ranking"][1]
    print_table(
        ("method", "first", "first 3", "first 3, against average ranking"),
        [
            (
                method,
                format_interval(np.mean, top1_losses),
                format_interval(np.mean, top3_losses),
                format_interval(compute_ratio, top3_losses, baseline, digits=2),
            )
            for method, (top1_losses, top3_losses) in losses.items()
        ],
    )
    return losses


def _predict_leave_one_out(meta_dataset, method):
    return [
        method(exclude_families(meta_dataset, meta_dataset.datasets[index]), meta_dataset.features[index])
        for index in np.flatnonzero(meta_dataset.is_real)
    ]


def _select_default_candidates(meta_dataset):
    count = sum(not candidate.params for candidate in meta_dataset.candidates)
    assert not any(candidate.params for candidate in meta_dataset.candidates[:count])
    return replace(
        meta_dataset, candidates=meta_dataset.candidates[:count], scores=meta_dataset.scores[:, :count]
    )


def _drop_probes(meta_dataset):
    return meta_dataset.select_features(
        np.array([not name.startswith(PROBE_PREFIX) for name in meta_dataset.feature_names])
    )


def _measure_curve(source, candidates):
    examples = subsample(source.training_data, max(_CURVE_ROW_COUNTS) + _CURVE_TEST_ROW_COUNT)
    order = np.random.default_rng(1).permutation(len(examples))
    sizes = [
        min(row_count, row_count * len(examples) // (2 * max(_CURVE_ROW_COUNTS)))
        for row_count in _CURVE_ROW_COUNTS
    ]
    validations = [Validation(examples, [(order[:row_count], order[sizes[-1] :])]) for row_count in sizes]
    return [[validation.score(candidate) for candidate in candidates] for validation in validations]
