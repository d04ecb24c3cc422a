"""Calibrates offsets and a temperature so that scores yield the declared class balance and Bayes error.

P(class) is softmax((scores + offsets) / temperature); at temperature 0 the class is the argmax.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from datagen.attgens.probabilities import sum_in_order
from datagen.models.numerics import find_root_increasing, round_significant, round_to_precision
from datagen.table import Array

_MIN_TEMPERATURE, _MAX_TEMPERATURE = 1e-4, 1e4


def softmax(logits: Array) -> Array:
    weights: Array = np.exp(logits - logits.max(axis=0))
    weights /= sum_in_order(weights)
    return weights


def compute_argmax(scores: Array) -> Array:
    """Return `scores.argmax(axis=0)`. np.argmax is several times slower along a short first axis."""
    maximum, argmax = scores[0], np.zeros(scores.shape[1], np.int16)
    for code in range(1, len(scores)):
        np.maximum(argmax, (scores[code] > maximum) * np.int16(code), out=argmax)
        maximum = np.maximum(maximum, scores[code])
    return argmax


def compute_score_scale(scores: Array) -> float:
    """Return the median absolute deviation of the centred scores, or 1 if they are constant."""
    subsample = scores[:, :8192]
    deviations = subsample - subsample.mean(axis=0) if len(subsample) > 1 else subsample
    deviations = abs(deviations - np.median(deviations, axis=1, keepdims=True)).max(axis=0)
    return float(np.median(deviations[deviations > 0])) if deviations.any() else 1.0


def compute_argmax_proportions(scores: Array, offsets: Array) -> Array:
    return np.asarray(
        np.bincount(compute_argmax(scores + offsets[:, None]), minlength=len(scores)) / scores.shape[1]
    )


def calibrate_offsets(scores: Array, proportions: Array, tolerance_ratio: float = 1.0) -> Array:
    """Return offsets with which the argmax has the class `proportions`, as closely as ties allow."""
    scale = compute_score_scale(scores)
    offsets = -np.median(scores[:, :2048], axis=1)
    tolerance = np.minimum(5e-4, proportions / 100) * tolerance_ratio
    for subsample in (scores[:, : max(4096, scores.shape[1] // 16)], scores):
        min_residual, stall_count = math.inf, 0
        while stall_count < 3:
            _update_offsets(subsample, offsets, proportions, scale)
            residual = float(
                (
                    abs(compute_argmax_proportions(subsample, offsets) - proportions)
                    / (tolerance + 2 / subsample.shape[1])
                ).max()
            )
            min_residual, stall_count = (
                min(min_residual, residual),
                3 if residual < 1 else stall_count + 1 if residual > 0.99 * min_residual else 0,
            )
    return round_to_precision(offsets - offsets[0], scale * 1e-6)


def _update_offsets(scores: Array, offsets: Array, proportions: Array, scale: float) -> None:
    """Update `offsets` in place by coordinate descent: match each class's proportion, given the others."""
    row_count = scores.shape[1]
    suffix_maxima = [np.full(row_count, -np.inf)]
    for code in range(len(scores) - 1, 0, -1):
        suffix_maxima.append(np.maximum(suffix_maxima[-1], scores[code] + offsets[code]))
    prefix_maximum = suffix_maxima[0]
    for code, class_scores in enumerate(scores):
        margins = np.maximum(prefix_maximum, suffix_maxima.pop()) - class_scores
        target_count = min(max(round(proportions[code] * row_count), 1), row_count - 1)
        threshold = np.partition(margins, target_count)[target_count]
        # Rows tied at the threshold, up to rounding, all go to the side with the smaller error.
        lower_margins, upper_margins = (
            margins[margins < threshold - scale * 1e-5],
            margins[margins > threshold + scale * 1e-5],
        )
        if len(lower_margins) and (
            target_count - len(lower_margins) <= row_count - len(upper_margins) - target_count
            or not len(upper_margins)
        ):
            offsets[code] = (lower_margins.max() + threshold) / 2
        elif len(upper_margins):
            offsets[code] = (upper_margins.min() + threshold) / 2
        prefix_maximum = np.maximum(prefix_maximum, class_scores + offsets[code])


@dataclass(frozen=True)
class TemperatureCalibration:
    offsets: Array
    temperature: float
    bayes_error: float
    proportions: Array


def calibrate_temperature(
    scores: Array,
    weights: Array,
    offsets: Array,
    proportions: Array | None,
    bayes_error: float,
    tolerance_ratio: float = 1.0,
) -> TemperatureCalibration:
    """Return the calibration whose Bayes error is nearest to `bayes_error`, with `proportions` if given."""
    scale = compute_score_scale(scores)
    shifted = (scores + offsets[:, None]) / scale
    corrections, previous_temperature = np.zeros(len(scores)), 1.0
    probabilities = shifted

    def compute_residual(subsample: Array, subsample_weights: Array, log_temperature: float) -> float:
        nonlocal corrections, previous_temperature, probabilities
        temperature = math.exp(log_temperature)
        if proportions is None:
            probabilities = softmax(subsample / temperature)
        else:
            # Offsets are proportional to a high temperature, and converge at a low one.
            start = corrections / (
                previous_temperature if min(previous_temperature, temperature) >= 1 else temperature
            )
            logits, probabilities = _solve_logit_offsets(
                subsample / temperature, subsample_weights, proportions, start, tolerance_ratio
            )
            corrections, previous_temperature = logits * temperature, temperature
        return 1 - float(probabilities.max(axis=0) @ subsample_weights) - bayes_error

    bounds, tolerance = (
        (math.log(_MIN_TEMPERATURE), math.log(_MAX_TEMPERATURE)),
        min(2e-4, bayes_error / 50) * tolerance_ratio + 1e-9,
    )
    guess, step = -1.0, 1.0
    if (
        (subsample_size := len(weights) // 16) >= 2048
        and bayes_error * subsample_size >= 50
        and np.ptp(weights) == 0
    ):
        # A warm start from 1/16 of the rows leaves only a few iterations on the full sample.
        compute_subsample_residual = partial(
            compute_residual, shifted[:, :subsample_size], np.full(subsample_size, 1 / subsample_size)
        )
        guess, step = (
            find_root_increasing(compute_subsample_residual, guess, step, bounds, 5 * tolerance),
            0.05,
        )
    temperature = math.exp(
        find_root_increasing(partial(compute_residual, shifted, weights), guess, step, bounds, tolerance)
    )
    calibrated_offsets = offsets + corrections * scale
    return TemperatureCalibration(
        round_to_precision(calibrated_offsets - calibrated_offsets[0], temperature * scale * 1e-4),
        float(round_significant(temperature * scale, 6)),
        1 - float(probabilities.max(axis=0) @ weights),
        probabilities @ weights,
    )


def _solve_logit_offsets(
    logits: Array, weights: Array, proportions: Array, start: Array, tolerance_ratio: float
) -> tuple[Array, Array]:
    """Return logit offsets with mean probabilities `proportions`, and the probabilities (damped Newton)."""
    offsets, max_step = start, 2.0
    probabilities = softmax(logits + offsets[:, None])
    for _ in range(100):
        achieved = probabilities @ weights
        if (abs(achieved - proportions) <= np.minimum(1e-4, proportions / 500) * tolerance_ratio).all():
            break
        hessian = np.diag(achieved + 1e-10) - (probabilities * weights) @ probabilities.T
        step = np.linalg.solve(hessian, proportions - achieved)
        step -= step.mean()
        step *= min(1, max_step / abs(step).max())
        new_probabilities = softmax(logits + (offsets + step)[:, None])
        # The objective is convex, so a step that overshoots reverses the directional derivative.
        if (new_probabilities @ weights - proportions) @ step > 0.7 * (proportions - achieved) @ step:
            max_step = abs(step).max() / 2
        else:
            offsets, probabilities, max_step = (
                offsets + step,
                new_probabilities,
                max(max_step, 2 * abs(step).max()),
            )
    return offsets, probabilities


def deduplicate_scores(scores: Array) -> tuple[Array, Array]:
    """Return the score columns and their weights, with duplicates merged if they are frequent."""
    row_count = scores.shape[1]
    keys = sum_in_order(scores * np.sqrt(np.arange(2, len(scores) + 2))[:, None])
    if len(np.unique(keys[:4096])) > 2048:
        return scores, np.full(row_count, 1 / row_count)
    _, first_indices, counts = np.unique(keys, return_index=True, return_counts=True)
    return scores[:, first_indices], counts / row_count
