"""The declared outcomes `balance`, `bayeserror` and `r2`, and the explicit parameters that meet them."""

from dataclasses import dataclass

import numpy as np

from datagen.attgens.context import Labels
from datagen.attgens.families.continuous import Normal
from datagen.attgens.generator import AttributeGenerator, DeterministicGenerator
from datagen.attgens.nominal import Categorical
from datagen.attgens.numeric_generator import NumericGenerator
from datagen.attgens.probabilities import RowProbabilities, TableProbabilities, normalise
from datagen.attgens.rows import RowBatch
from datagen.errors import DatagenError
from datagen.models.concepts import calibration
from datagen.models.concepts.calibration import compute_argmax, softmax
from datagen.models.concepts.protocol import ConceptFunction, get_dimension
from datagen.models.numerics import round_significant
from datagen.models.pilot import MAX_PILOT_ROWS, Pilot
from datagen.spec import values
from datagen.spec.declarations import Field
from datagen.spec.nodes import Node
from datagen.table import Array, get_code_dtype

_MIN_PROPORTION = 1e-4


def _parse_balance(text: str) -> Array:
    proportions = normalise(values.create_list_parser(values.UNIT_INTERVAL)(text))
    if proportions.min() < _MIN_PROPORTION * 0.99:
        raise DatagenError(
            f"a proportion of {proportions.min():.2g} is too rare to calibrate; "
            f"the range is {_MIN_PROPORTION} to 1"
        )
    return proportions


BALANCE = Field("balance", _parse_balance, "The class proportions, before any `<noise>`.")
BAYES_ERROR = Field(
    "bayeserror", values.UNIT_INTERVAL, "The Bayes error given its inputs, before any `<noise>`."
)
R2 = Field(
    "r2",
    values.Domain(lambda x: 0 < x <= 1, "above 0 and at most 1"),
    "In regression: the fraction of variance that its inputs explain, before any `<noise>`.",
)
OFFSETS = Field(
    "offsets",
    values.create_list_parser(values.parse_number),
    "Added to each class's score. `balance` expands to this.",
)
TEMPERATURE = Field(
    "temperature", values.NON_NEGATIVE, "Above 0, labels are drawn from softmax(scores / temperature).", "0"
)
STDDEV = Field(
    "stddev",
    values.NON_NEGATIVE,
    "In regression: the standard deviation of the normal noise. `r2` expands to this.",
    "0",
)
DECLARED_FIELDS = (BALANCE, BAYES_ERROR, R2)
EXPLICIT_FIELDS = (OFFSETS, TEMPERATURE, STDDEV)


def check_fields(node: Node, labels: Labels | None) -> None:
    for field in (R2, STDDEV) if labels else (BALANCE, BAYES_ERROR, OFFSETS, TEMPERATURE):
        if field.name in node.attrs:
            fix = 'remove it, or add task="regression"' if labels else "remove it"
            raise field.create_error(
                node, f"this is invalid in {'classification' if labels else 'regression'}; {fix}"
            )
    for declared, explicit in (
        (BALANCE, OFFSETS),
        (BALANCE, TEMPERATURE),
        (BAYES_ERROR, TEMPERATURE),
        (R2, STDDEV),
    ):
        if declared.name in node.attrs and explicit.name in node.attrs:
            raise declared.create_error(
                node, f"{explicit.name} is also given, but is calibrated from this value; remove one"
            )
    for numbers in (BALANCE.read_optional(node), OFFSETS.read_optional(node)):
        if numbers is not None and labels and len(numbers) != len(labels):
            source = BALANCE if BALANCE.name in node.attrs else OFFSETS
            raise source.create_error(
                node, f"there are {len(numbers)} numbers for {len(labels)} classes; give one for each"
            )


def resize_pilot(pilot: Pilot, balance: Array | None) -> Pilot:
    """Return `pilot` sized so that the rarest class has a relative error of about twice the tolerance."""
    if balance is None:
        return pilot.resize(pilot.default_size)
    required_size = 2000 / balance.min() / pilot.tolerance_ratio**2
    return pilot.resize(max(pilot.default_size, min(required_size, 2**25 / len(balance))))


def read_offsets(node: Node, labels: Labels | None) -> Array:
    return np.array(OFFSETS.read_optional(node) or [0.0] * get_dimension(labels))


def create_generator(node: Node, function: ConceptFunction, labels: Labels | None) -> AttributeGenerator:
    if labels is None:

        def compute_mean(rows: RowBatch) -> Array:
            return np.asarray(function.compute_scores(rows)[0])

        return (
            NumericGenerator(Normal, (compute_mean, STDDEV.read(node)), node.location)
            if STDDEV.read(node)
            else DeterministicGenerator(compute_mean)
        )
    offsets, temperature, code_dtype = (
        read_offsets(node, labels)[:, None],
        TEMPERATURE.read(node),
        get_code_dtype(len(labels)),
    )
    if (predict_classes := function.predict_classes) is not None:
        scores = np.eye(len(labels)) + offsets
        if temperature:
            table = np.ascontiguousarray(softmax(scores / temperature).T)
            return Categorical(
                TableProbabilities(table, lambda rows: predict_classes(rows).astype(np.intp)), labels
            )
        argmax = compute_argmax(scores).astype(code_dtype)
        return DeterministicGenerator(lambda rows: argmax.take(predict_classes(rows)), labels)

    def compute_shifted_scores(rows: RowBatch) -> Array:
        scores: Array = function.compute_scores(rows) + offsets
        rows.require(
            np.isfinite(scores).all(axis=0), lambda _: "a score overflows; use smaller weights", node.location
        )
        return scores

    if temperature:
        return Categorical(
            RowProbabilities(lambda rows: softmax(compute_shifted_scores(rows) / temperature)), labels
        )
    return DeterministicGenerator(
        lambda rows: compute_argmax(compute_shifted_scores(rows)).astype(code_dtype), labels
    )


@dataclass(frozen=True)
class Candidate:
    """A classification function evaluated on the pilot, with the offsets nearest to the target balance."""

    node: Node
    function: ConceptFunction
    parents: tuple[str, ...]
    pilot: Pilot
    scores: Array | None
    offsets: Array
    proportions: Array

    @classmethod
    def from_pilot(
        cls,
        node: Node,
        function: ConceptFunction,
        parents: tuple[str, ...],
        pilot: Pilot,
        initial_offsets: Array,
        target_proportions: Array | None,
    ) -> "Candidate":
        if function.predict_classes is not None:
            proportions = np.bincount(
                pilot.map_chunks(function.predict_classes, parents), minlength=len(initial_offsets)
            )
            return cls(node, function, parents, pilot, None, initial_offsets, proportions / proportions.sum())
        scores = pilot.map_chunks(function.compute_scores, parents)
        if not np.isfinite(scores).all():
            raise node.create_error("the concept's scores overflow; use smaller weights, or bound its inputs")
        offsets = (
            initial_offsets
            if target_proportions is None
            else calibration.calibrate_offsets(scores, target_proportions, pilot.tolerance_ratio)
        )
        return cls(
            node,
            function,
            parents,
            pilot,
            scores,
            offsets,
            calibration.compute_argmax_proportions(scores, offsets),
        )

    def compute_deviation(self, balance: Array) -> float:
        """Return the largest deviation from `balance`, in units of its tolerance."""
        tolerance = np.minimum(0.0025, balance / 25) * self.pilot.tolerance_ratio
        return float((abs(self.proportions - balance) / tolerance).max())

    def verify_balance(self, balance: Array) -> tuple["Candidate", bool]:
        """Return the candidate, re-evaluated on a larger pilot if needed, and whether it meets `balance`."""
        if not 0.4 < (deviation := self.compute_deviation(balance)) < 4:
            return self, deviation <= 1
        # Inconclusive at this size. Sampling error alone must not add label noise to a deterministic concept.
        pilot = self.pilot.resize(4 * self.pilot.size)
        reevaluated = Candidate.from_pilot(self.node, self.function, self.parents, pilot, self.offsets, None)
        return reevaluated, reevaluated.compute_deviation(balance) <= 1.6


def calibrate_classification(candidate: Candidate, balance: Array | None, bayes_error: float | None) -> Node:
    node, offsets, tolerance_ratio = candidate.node, candidate.offsets, candidate.pilot.tolerance_ratio
    if not bayes_error:
        candidate, is_met = (candidate, True) if balance is None else candidate.verify_balance(balance)
        if is_met:
            return node.with_attrs(offsets=offsets if offsets.any() else None)
    if candidate.scores is None:
        scores, weights = np.eye(len(offsets)), candidate.proportions
    else:
        scores, weights = calibration.deduplicate_scores(candidate.scores)
    max_error = 1 - (1 / len(offsets) if balance is None else balance.max())
    target_error = 0 if (bayes_error or 0) > max_error + 1e-9 else bayes_error or 0
    solution = calibration.calibrate_temperature(
        scores, weights, offsets, balance, target_error, tolerance_ratio
    )
    if bayes_error is not None and abs(solution.bayes_error - bayes_error) > 0.002 * tolerance_ratio:
        feasible_range = f"this concept and balance allow {solution.bayes_error:.3f} to {max_error:.3f}"
        raise BAYES_ERROR.create_error(
            node, f"this cannot be met: {feasible_range}; choose from that range, or change them"
        )
    if (
        balance is not None
        and (abs(solution.proportions - balance) > np.minimum(0.002, balance / 25) * tolerance_ratio).any()
    ):
        nearest = ";".join(f"{proportion:.3f}" for proportion in solution.proportions)
        raise BALANCE.create_error(node, f"this cannot be met: the nearest is {nearest}")
    return node.with_attrs(
        offsets=solution.offsets if solution.offsets.any() else None, temperature=solution.temperature
    )


def calibrate_regression(
    node: Node, function: ConceptFunction, parents: tuple[str, ...], pilot: Pilot
) -> Node:
    if (r2 := R2.read_optional(node)) is None or r2 == 1:
        return node
    while True:
        predictions = pilot.map_chunks(function.compute_scores, parents)[0]
        if not (std := float(predictions.std())) > 1e-14 * abs(predictions[0]):
            raise R2.create_error(
                node, "the concept's value is constant or overflows, so only 0 can be met; change it"
            )
        kurtosis = float(np.mean(np.square(np.square((predictions - predictions.mean()) / std))))
        standard_error = (0.002 if pilot.size < MAX_PILOT_ROWS else 0.003) * pilot.tolerance_ratio
        required_size = (r2 * (1 - r2) / standard_error) ** 2 * (kurtosis - 1)
        if required_size <= pilot.size:
            return node.with_attrs(stddev=round_significant(std * np.sqrt((1 - r2) / r2), 5))
        if pilot.size == MAX_PILOT_ROWS:
            fix = "only 1 can be met; bound the inputs with min and max, or give stddev"
            raise R2.create_error(node, f"the value's tails are too heavy to estimate its variance, so {fix}")
        pilot = pilot.resize(2 * required_size)
