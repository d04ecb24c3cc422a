"""Dataset-level statistics of the ground truth."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from datagen.attgens.rows import RowError
from datagen.engine.dataset import CompiledDataset
from datagen.engine.model import DatasetModel
from datagen.models.numerics import round_significant
from datagen.models.pilot import Pilot
from datagen.notebook import HtmlDisplay
from datagen.truth import risks
from datagen.truth.bounds import Z_99, RiskBounds, estimate_risk_bounds
from datagen.truth.clean import (
    CleanTruth,
    compute_class_probabilities,
    create_labelled_pilot,
    describe_row_error,
    get_clean_truth,
    get_factor_graph,
)
from datagen.truth.concept_variation import compute_concept_variation
from datagen.truth.factor_graph import compute_roles
from datagen.truth.written import describe_unwritten_evidence, get_sampling_plan

_MAX_VARIANCE_VALUES = 2**23


@dataclass(frozen=True)
class Truth(HtmlDisplay):
    """The ground-truth statistics of a dataset. A statistic that cannot be derived is None; see `reason`.

    They are given the written cells, unless named `clean_`. The fields with `repr=True` are JSON keys in
    manifests and databases.
    """

    bayes_error: float | None = None
    """The minimum error rate; in regression, the minimum mean squared error."""
    standard_error: float | None = None
    """The standard error of `bayes_error`; 0 if it is exact."""
    is_lower_bound: bool = False
    """The interval is wider than twice the tolerance, and `bayes_error` is its low end."""
    reason: str | None = None
    class_shares: Mapping[str, float] | None = None
    noise_variance: float | None = None
    r2: float | None = None
    relevant: tuple[str, ...] | None = None
    concept: Mapping[str, Any] | None = None
    bayes_error_low: float | None = None
    """With `bayes_error_high`, an interval that holds the Bayes error with 99% confidence."""
    bayes_error_high: float | None = None
    clean_bayes_error: float | None = None
    """The Bayes error given the uncorrupted values and `row`."""
    auc: float | None = None
    """Of the true posterior; with more than two classes, the mean of each against the rest."""
    log_loss: float | None = None
    """Of the true posterior, in nats."""
    concept_variation: float | None = None
    """The probability that changing one input of the concept changes its label."""
    roles: Mapping[str, str] = field(default_factory=dict, repr=False)


def get_truth(dataset: CompiledDataset, row_count: int | None = None) -> Truth:
    """Return the cached truth of `dataset`. Under drift it spans `row_count` rows, by default its own."""
    model = dataset.model
    if row_count is None or not any(attribute.uses_row for attribute in model.graph.values()):
        row_count = dataset.rows
    key = (Truth, dataset.seed, row_count)
    if key not in model.cache:
        model.cache[key] = compute_truth(model, dataset.seed, row_count)
    truth: Truth = model.cache[key]
    return truth


def compute_truth(model: DatasetModel, seed: int, row_count: int) -> Truth:
    """Compute the truth over the rows with a non-missing target. Under drift it spans `row_count` rows."""
    if model.target is None:
        return Truth(reason="the dataset has no target")
    clean, pilot = get_clean_truth(model, seed, row_count), create_labelled_pilot(model, seed, row_count)
    labels, truth = model.outputs[-1].clean.labels, Truth(reason=clean.reason)
    roles = compute_roles(model, get_factor_graph(model), clean.uninformative)
    conditioned_on = clean.inference and clean.inference.conditioned_on
    unwritten = describe_unwritten_evidence(model) or (conditioned_on and f"the hidden {conditioned_on}")
    if clean.risk is not None and not unwritten:
        truth = _summarize_clean_truth(clean, bool(labels))
    elif clean.risk is not None or (labels and clean.can_sample):
        truth = _estimate_written_truth(model, pilot, clean, unwritten or "the unwritten values")
        for output in (
            get_sampling_plan(model, row_count).outputs if truth.bayes_error_high is not None else ()
        ):
            is_uninformative = output.name in clean.uninformative and not output.masks
            if output.name != model.target and not (is_uninformative and roles[output.name] == "irrelevant"):
                roles[output.name] = "relevant"
    if labels and clean.can_sample:
        probabilities = map(round_statistic, compute_class_probabilities(model, pilot, clean))
        truth = replace(
            truth,
            class_shares=dict(zip(labels, probabilities, strict=True)),
            concept_variation=_round_optional(compute_concept_variation(model, pilot), 4),
        )
    elif not labels and truth.bayes_error is not None:
        variance = (
            _estimate_target_variance(model, pilot, clean) if unwritten else _compute_target_variance(clean)
        )
        r2 = round_statistic(1 - truth.bayes_error / variance) if variance else None
        truth = replace(truth, noise_variance=truth.bayes_error, r2=r2 and max(r2, 0.0))
    return replace(
        truth,
        clean_bayes_error=_round_optional(clean.risk),
        roles=roles,
        relevant=tuple(output.name for output in model.outputs if roles[output.name] == "relevant"),
        concept=model.concepts.get(model.target),
    )


def _summarize_clean_truth(clean: CleanTruth, is_nominal: bool) -> Truth:
    assert clean.risk is not None
    truth = Truth(
        round_statistic(clean.risk),
        round_statistic(clean.standard_error, 3),
        bayes_error_low=round_statistic(_compute_clean_low(clean)),
        bayes_error_high=round_statistic(clean.risk + Z_99 * clean.standard_error),
    )
    if not is_nominal:
        return truth
    posterior = clean.estimates
    selection = slice(None) if clean.is_enumerated else risks.select_ranked_rows(posterior)
    ranked = posterior[:, selection]
    return replace(
        truth,
        auc=_round_optional(risks.compute_expected_auc(ranked, ranked, clean.weights[selection])),
        log_loss=round_statistic(risks.compute_cross_entropies(posterior, posterior) @ clean.weights + 0.0),
    )


def _compute_clean_low(clean: CleanTruth) -> float:
    return max((clean.risk or 0.0) - Z_99 * clean.standard_error, 0.0)


def _compute_target_variance(clean: CleanTruth) -> float:
    means, variances = clean.estimates
    return float((variances + (means - means @ clean.weights) ** 2) @ clean.weights)


def _estimate_target_variance(model: DatasetModel, pilot: Pilot, clean: CleanTruth) -> float:
    """Return the target's variance, from more rows than `clean` has if its tails are heavy."""
    variance, (means, variances) = _compute_target_variance(clean), clean.estimates
    if clean.is_enumerated or not variance:
        return variance
    relative_std = (variances + (means - means.mean()) ** 2).std() / variance
    row_count = min((relative_std / (0.6 * model.tolerance)) ** 2, _MAX_VARIANCE_VALUES / len(model.graph))
    if row_count < 2 * len(means):
        return variance
    try:
        return float(pilot.resize(row_count).sample_column(model.outputs[-1].noisy.name).var())
    except RowError:
        return variance


def _estimate_written_truth(model: DatasetModel, pilot: Pilot, clean: CleanTruth, unwritten: str) -> Truth:
    """Return the statistics with `unwritten` marginalised; failing that, the clean ones as a bound."""
    is_nominal = bool(model.outputs[-1].clean.labels)
    scale = 1.0 if is_nominal else _compute_target_variance(clean)
    try:
        plan = get_sampling_plan(model, int(pilot.row_range[1]))
        if not (failure := plan.failure_reason):
            with np.errstate(all="ignore"):
                bounds = estimate_risk_bounds(model, plan, pilot, clean, scale)
            failure = None if np.isfinite(bounds.high) else "the target's variance is not finite"
    except RowError as error:
        failure = describe_row_error(error)
    if failure and clean.risk is None:
        return Truth(reason=failure)
    if failure:
        low = round_statistic(_compute_clean_low(clean))
        return replace(
            _summarize_clean_truth(clean, is_nominal),
            bayes_error=low,
            bayes_error_high=None,
            is_lower_bound=True,
            reason=f"conditioned on {unwritten}, since {failure}",
        )
    # Less information never lowers the risk, so the clean figure is a lower bound too.
    low = min(max(bounds.low, _compute_clean_low(clean)), bounds.high)
    is_bound = bounds.high - low > 2 * model.tolerance * scale
    estimate = low if is_bound else min(max(bounds.lower + bounds.gap / 2, clean.risk or 0.0), bounds.high)
    standard_error = bounds.standard_error if bounds.standard_error > 1e-12 * estimate else 0.0
    truth = Truth(
        round_statistic(estimate),
        round_statistic(standard_error, 3),
        is_bound,
        f"sampling {unwritten} did not converge within its budget" if is_bound else None,
        bayes_error_low=round_statistic(low),
        bayes_error_high=round_statistic(bounds.high),
    )
    return _add_scores(truth, bounds) if is_nominal else truth


def _add_scores(truth: Truth, bounds: RiskBounds) -> Truth:
    """Return `truth` with the AUC and the log loss: between their bounds, if those are close."""
    informed, weights = bounds.informed, np.ones(bounds.informed.shape[1])
    log_loss = risks.compute_cross_entropies(informed, informed).mean()
    auc = risks.compute_expected_auc(informed, informed, weights)
    if not truth.is_lower_bound:
        row_count = bounds.uninformed.shape[1]
        paired, candidates = informed[:, :row_count], (informed[:, :row_count], bounds.uninformed)
        best_loss, achieved_loss = (
            risks.compute_cross_entropies(paired, scores).mean() for scores in candidates
        )
        log_loss += (achieved_loss - best_loss) / 2
        best, achieved = (
            risks.compute_expected_auc(paired, scores, weights[:row_count]) for scores in candidates
        )
        if auc is not None and best is not None and achieved is not None:
            # The true completion also breaks ties, which inflates the upper bound at any particle count.
            auc -= best - achieved - min(best - achieved, bounds.gap) / 2
    return replace(truth, auc=_round_optional(auc), log_loss=round_statistic(log_loss + 0.0))


def round_statistic(value: Any, digits: int = 10) -> float:
    """Round to `digits` significant digits; the remaining ones depend on the summation order."""
    return float(round_significant(value, digits))


def _round_optional(value: float | None, digits: int = 10) -> float | None:
    return None if value is None else round_statistic(value, digits)
