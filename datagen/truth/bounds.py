"""Lower and upper bounds of the Bayes risk of the written data, refined until they meet."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from datagen.attgens.rows import RowBatch
from datagen.engine.model import DatasetModel
from datagen.models.pilot import Pilot
from datagen.table import Array
from datagen.truth.clean import TARGET_STANDARD_ERROR, CleanTruth, get_required_names
from datagen.truth.importance_sampling import WrittenRows, estimate_posterior, mix_seeds
from datagen.truth.risks import compute_regrets, compute_risks
from datagen.truth.sampling_plan import SamplingPlan

Z_99 = 2.576
"""The normal quantile of a two-sided 99% interval."""
_PARTICLE_COUNTS = (16, 64, 256, 1024, 4096)
_SMOOTHING = 0.1
_BATCH_ROW_COUNT = 512
_MIN_ROW_COUNT = 2048
_MAX_ROW_COUNT = 2**17
# In values computed, of which a core does about 30 million a second.
_PRECISION_BUDGET = 4e7
_TOLERANCE_BUDGET = 4e8


@dataclass(frozen=True)
class RiskBounds:
    lower: float
    """The risk given the cells and a set of particles that includes the true completion."""
    standard_error: float
    gap: float
    """The risk of the sampled posterior's predictions, less `lower`."""
    gap_standard_error: float
    informed: Array
    """The posterior with the true completion, of the leading pilot rows."""
    uninformed: Array
    """The posterior without it, of the first of those rows."""

    @property
    def low(self) -> float:
        return self.lower - Z_99 * self.standard_error

    @property
    def high(self) -> float:
        return self.lower + self.gap + Z_99 * (self.standard_error + self.gap_standard_error)


@dataclass
class _Sample:
    """The posteriors of the leading pilot rows, at one particle count."""

    model: DatasetModel
    plan: SamplingPlan
    clean: CleanTruth
    particle_count: int
    informed: list[Array] = field(default_factory=list)
    uninformed: list[Array] = field(default_factory=list)
    clean_risks: list[Array] = field(default_factory=list)
    row_count: int = 0
    cost: int = 0

    @property
    def is_nominal(self) -> bool:
        return self.plan.query.labels is not None

    def add(self, true_rows: RowBatch, needs_gap: bool) -> None:
        cells = {output.name: output.create_column(true_rows).values for output in self.plan.outputs}
        indices = np.arange(self.row_count, self.row_count + true_rows.size, dtype=np.uint64)
        for posteriors, truth in [(self.informed, true_rows), *[(self.uninformed, None)] * needs_gap]:
            rows = WrittenRows(cells, mix_seeds(indices, "uninformed" if truth is None else "informed"))
            smoothing = _SMOOTHING if truth is None else 0.0
            estimate = estimate_posterior(self.plan, rows, self.particle_count, smoothing, truth)
            posteriors.append(estimate.values)
            self.cost += estimate.cost
        if self.clean.inference and self.clean.standard_error:
            self.clean_risks.append(compute_risks(self.clean.inference.posterior(true_rows), self.is_nominal))
        self.row_count += true_rows.size

    def compute_bounds(self) -> RiskBounds:
        informed, uninformed = np.hstack(self.informed), np.hstack(self.uninformed)
        risks, clean_error = compute_risks(informed, self.is_nominal), 0.0
        if self.clean_risks and self.clean.risk is not None and len(risks) < len(self.clean.weights):
            # The clean risk is known from more rows, so it is a control variate.
            deviations = np.concatenate(self.clean_risks) - self.clean.risk
            slope = float(np.clip(np.cov(risks, deviations)[0, 1] / (deviations.var() or 1), 0, 1))
            risks, clean_error = risks - slope * deviations, slope * self.clean.standard_error
        regrets = compute_regrets(informed[:, : uninformed.shape[1]], uninformed, self.is_nominal)
        return RiskBounds(
            float(risks.mean()),
            math.hypot(risks.std() / math.sqrt(len(risks)), clean_error),
            float(regrets.mean()),
            float(regrets.std()) / math.sqrt(len(regrets)),
            informed,
            uninformed,
        )


def estimate_risk_bounds(
    model: DatasetModel, plan: SamplingPlan, pilot: Pilot, clean: CleanTruth, scale: float
) -> RiskBounds:
    """Return bounds whose interval is within twice `model.tolerance` * `scale`, if the budget allows it."""
    tolerance, target_error = model.tolerance * scale, TARGET_STANDARD_ERROR * pilot.tolerance_ratio * scale
    budget_factor, previous_gap = max(pilot.tolerance_ratio**-2, 1), math.inf
    min_row_count = max(pilot.scale_row_count(_MIN_ROW_COUNT), _BATCH_ROW_COUNT)
    for particle_count in _PARTICLE_COUNTS:
        sample, batches = _Sample(model, plan, clean, particle_count), _iter_batches(model, plan, pilot)
        while sample.row_count < _BATCH_ROW_COUNT and (rows := next(batches, None)):
            sample.add(rows, True)
        bounds = sample.compute_bounds()
        # Squared errors are unbounded, so a few rows easily underestimate their gap.
        gap = bounds.gap + (0 if sample.is_nominal else Z_99 * bounds.gap_standard_error)
        # The next count costs four times as much, for at least four times the rows.
        is_affordable = 16 * sample.cost <= _TOLERANCE_BUDGET * budget_factor
        has_stalled = particle_count >= 256 and gap > 0.9 * previous_gap
        if not gap > 0.4 * tolerance or not is_affordable or has_stalled:
            break
        previous_gap = gap
    for rows in batches:
        is_wide = bounds.high - bounds.low > 1.9 * tolerance
        needs_rows = bounds.gap < 1.5 * tolerance and (is_wide or sample.row_count < min_row_count)
        is_precise = sample.row_count >= min_row_count and not bounds.standard_error > target_error
        budget = budget_factor * (_TOLERANCE_BUDGET if needs_rows else _PRECISION_BUDGET)
        if sample.cost > budget or (is_precise and not needs_rows):
            break
        is_gap_uncertain = (
            sample.row_count < min_row_count or bounds.gap_standard_error > 0.3 * bounds.standard_error
        )
        sample.add(rows, is_gap_uncertain and len(sample.uninformed) == len(sample.informed))
        bounds = sample.compute_bounds()
    return bounds


def _iter_batches(model: DatasetModel, plan: SamplingPlan, pilot: Pilot) -> Iterator[RowBatch]:
    """Yield the pilot's rows in batches that start small, since one row may be costly."""
    names = [attribute.name for output in plan.outputs for attribute in (output.noisy, *output.masks)]
    names += [step.attribute.name for step in plan.steps if step.attribute.name in model.graph]
    row_count = 0
    for chunk in pilot.resize(pilot.scale_row_count(_MAX_ROW_COUNT)).iter_chunks(
        [*names, *plan.states, *get_required_names(model)]
    ):
        start = 0
        while start < chunk.size:
            stop = min(start + max(_BATCH_ROW_COUNT, row_count // 8), chunk.size)
            yield chunk.select(np.arange(start, stop))
            row_count, start = row_count + stop - start, stop
