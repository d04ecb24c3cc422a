"""The declaration of an evaluation method."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any
from warnings import catch_warnings

from datagen.experiments.dataset import DatasetInfo, LoadedDataset
from datagen.experiments.evaluation.evaluator import Evaluator
from datagen.runs import Outcome
from datagen.spec import values
from datagen.spec.declarations import Field
from datagen.spec.nodes import Node

Options = Mapping[str, Any]
"""JSON values. All but `path` are part of a run's identity."""


@dataclass(frozen=True, eq=False)
class EvaluationMethod:
    name: str
    doc: str
    fields: tuple[Field[Any], ...]
    """Its XML attributes, whose parsed values are its options."""
    evaluate: Callable[[Evaluator, LoadedDataset, Options], Outcome]
    check: Callable[[DatasetInfo, Options], object] = lambda dataset, options: None
    """Raises for a dataset that the method cannot evaluate, before anything is queued."""
    resolve: Callable[[Node, Options], Options] = lambda node, options: options
    """Validates the combination of options, and resolves paths relative to the element."""
    task: str | None = None
    """The learners' task, if it differs from the dataset's."""
    spec_only_fields: tuple[Field[Any], ...] = ()
    file_only_fields: tuple[Field[Any], ...] = ()
    """The fields that apply only to specs, and only to files."""

    def run(self, evaluator: Evaluator, dataset: LoadedDataset, options: Options) -> Outcome:
        """Call `evaluate`, and store its warnings in the outcome instead of printing them."""
        if evaluator.learner.tuning:
            evaluator.learner.tuning.get_metric_name(evaluator.task)
        if metric_versions := options.get("metrics"):
            evaluator = replace(evaluator, metric_names=tuple(metric_versions))
        with catch_warnings(record=True, action="default") as caught:
            outcome = self.evaluate(evaluator, dataset, options)
        lines = (
            f"{warning.category.__name__}: {warning.message}".partition("\n")[0] for warning in caught or ()
        )
        # `runs.converged` is derived from these lines, so truncation must not drop a ConvergenceWarning.
        warnings = sorted(dict.fromkeys(lines), key=lambda line: not line.startswith("ConvergenceWarning:"))[
            :10
        ]
        return replace(outcome, details={**outcome.details, "warnings": warnings}) if warnings else outcome


REPEATS = Field(
    "repeats", values.create_integer_parser(1, 10_000), "How many times to repeat the split.", "1"
)
STRATIFY = Field(
    "stratify",
    values.parse_boolean,
    "Keep the class frequencies in every split. By default this is done for files, not for generated data, "
    "whose splits then depend on its size alone, so that the cells of a suite are paired.",
)


def should_stratify(dataset: LoadedDataset, options: Options) -> bool:
    requested = options[STRATIFY.name]
    return bool(dataset.matrix.classes) and (dataset.spec is None if requested is None else requested)
