"""Evaluation methods. Every module of this package that defines `METHOD` is discovered as one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from datagen.errors import DatagenError, Diagnostics, format_suggestion, truncate_text
from datagen.experiments.dataset import DatasetInfo
from datagen.experiments.evaluation.method import EvaluationMethod, Options
from datagen.lazy import collect_declarations
from datagen.metrics import METRICS
from datagen.spec import values
from datagen.spec.declarations import Field
from datagen.spec.nodes import Node

TIMEOUT = Field("timeout", values.POSITIVE, "Seconds after which a run, with all its folds, is stopped.")
PREDICTIONS = Field("predictions", values.parse_boolean, "Store every test row's prediction.", "false")
METRIC_NAMES = Field(
    "metrics",
    values.create_list_parser(str),
    "Metrics that plugins register, to compute beside the built-in scores, which every run stores.",
)


@dataclass(frozen=True, eq=False)
class Evaluation:
    method: EvaluationMethod
    options: Options
    timeout: float | None = None
    keep_predictions: bool = False
    node: Node | None = None

    @property
    def metric_names(self) -> list[str]:
        """The users' metrics that it requests."""
        return list(self.options.get(METRIC_NAMES.name, ()))

    def check_options_apply(self, datasets: Sequence[DatasetInfo]) -> None:
        """Raise if an option applies to none of `datasets`."""
        tasks = {self.method.task or dataset.task for dataset in datasets}
        for name in self.metric_names:
            if self.node and tasks and tasks.isdisjoint(METRICS[name].tasks):
                raise METRIC_NAMES.create_error(
                    self.node, f"{name} needs class probabilities, which {min(tasks)} lacks; remove it"
                )
        generated_flags = {dataset.is_generated for dataset in datasets}
        if self.node is None or len(generated_flags) != 1:
            return
        if True in generated_flags:
            unused_fields, cause = (
                self.method.file_only_fields,
                "applies only to files; a spec is tested on a new sample",
            )
        else:
            unused_fields, cause = (
                self.method.spec_only_fields,
                "applies only to specs; a file is tested on its own rows",
            )
        for field in unused_fields:
            if field.name in self.node.attrs:
                raise field.create_error(self.node, f"in {self.method.name} this {cause}, so remove it")


@cache
def get_methods() -> dict[str, EvaluationMethod]:
    return {method.name: method for method in collect_declarations(__name__, "METHOD")}


def evaluation(method: "str | Evaluation" = "cv", /, **options: Any) -> Evaluation:
    """Return an evaluation method with its options.

    Parameters
    ----------
    method : str
        "cv", "holdout", "cluster", "biasvariance" or "curve".
    **options
        The attributes of `<evaluation>`.

    Returns
    -------
    Evaluation
        An argument for `run` or `evaluate`.

    Examples
    --------
    ``evaluation("cv", folds=5)``
    """
    if isinstance(method, Evaluation):
        return method
    return read_evaluation(Node("evaluation", {}).with_attrs(method=method, **options))


def read_evaluation(node: Node) -> Evaluation:
    name = node.attrs.get("method", "cv")
    if name not in get_methods():
        raise DatagenError(
            f"there is no evaluation method '{truncate_text(name)}'; {format_suggestion(name, get_methods())}"
        )
    method, diagnostics, options = get_methods()[name], Diagnostics(), {}
    allowed_names = [field.name for field in (*method.fields, TIMEOUT, PREDICTIONS, METRIC_NAMES)]
    for attribute in node.attrs.keys() - {"method", *allowed_names}:
        diagnostics.add(
            f'method="{name}" does not take {attribute}; {format_suggestion(attribute, allowed_names)}',
            node.location,
        )
    for field in method.fields:
        with diagnostics.collect():
            options[field.name] = field.read(node) if field.required else field.read_optional(node)
    diagnostics.raise_if_any()
    resolved_options = method.resolve(node, options)
    metric_names = sorted(METRIC_NAMES.read_optional(node) or ())
    with METRIC_NAMES.locate_errors(node):
        # As options, the versions are part of a run's key: an edited metric makes new runs.
        if versions := {name: version for name in metric_names if (version := METRICS.get_version(name))}:
            resolved_options = {**resolved_options, METRIC_NAMES.name: versions}
    return Evaluation(method, resolved_options, TIMEOUT.read_optional(node), PREDICTIONS.read(node), node)
