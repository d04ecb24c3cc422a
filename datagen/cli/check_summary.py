"""The text output of `datagen check`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datagen.api.checking import CheckResult, DatasetCheck, SuiteCheck
from datagen.api.spec import Spec
from datagen.cli.terminal import print_table
from datagen.errors import format_list
from datagen.spec.literals import format_value
from datagen.spec.ranges import Levels, Range
from datagen.truth.importance import preview_importance

if TYPE_CHECKING:
    from datagen.builder.suite_validation import SuiteValidation
    from datagen.suites.plan import SuitePlan


def print_check(path: Path, result: CheckResult) -> None:
    if isinstance(result, DatasetCheck):
        _print_dataset(path, result.spec)
    elif isinstance(result, SuiteCheck):
        _print_suite(path, result.suite, result.survey)
    else:
        sizes = f"{_format_count(result.runs, 'run')} on {_format_count(result.datasets, 'dataset')}"
        print(f"{path}: {result.name}, {sizes}, seed {result.seed}")
        print_table(("algorithm", "runs"), result.algorithms.items())


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _print_dataset(path: Path, spec: Spec) -> None:
    print(f"{path}: {spec.name}, {spec.rows:,} rows, seed {spec.seed}")
    attributes = [output.clean for output in spec.model.outputs]
    attributes += [attribute for attribute in spec.model.graph.values() if attribute.is_hidden]
    rows = [
        (
            attribute.name + " (hidden)" * attribute.is_hidden,
            format_list(attribute.labels, 6) if attribute.labels else "numeric",
            spec.truth.roles.get(attribute.name),
            format_list(attribute.parents),
        )
        for attribute in attributes
    ]
    print_table(("attribute", "values", "role", "parents"), rows)
    if spec.target is None:
        return
    if spec.truth.concept:
        print(f"concept: {_format_concept(spec.truth.concept)}")
    _print_truth(spec, "")
    _print_importance(spec)
    for name, variant in spec.variants.items():
        print(f"variant {name}, {variant.rows:,} rows:")
        _print_truth(variant, "  ")


def _print_importance(spec: Spec) -> None:
    importances = [entry for entry in preview_importance(spec) or () if entry.shapley or entry.loco]
    if not importances:
        return
    print(f"importance, in {'nats of log loss' if spec.truth.class_shares else 'squared error'}:")
    rows = (
        (
            entry.attribute,
            _format_estimate(entry.shapley, entry.shapley_se),
            _format_estimate(entry.loco, entry.loco_se),
        )
        for entry in sorted(importances, key=lambda entry: -entry.shapley)
    )
    print_table(("attribute", "shapley (standard error)", "loco (standard error)"), rows)


def _format_estimate(value: float, standard_error: float) -> str:
    return f"{value:.3g} ({standard_error:.2g})"


def _format_concept(concept: Mapping[str, Any]) -> str:
    parts = [
        f"{key} {format_value(value)}"
        for key, value in concept.items()
        if key not in ("type", "attributes", "children")
    ]
    parts += [f"({_format_concept(child)})" for child in concept.get("children", ())]
    return ", ".join([concept["type"], *parts])


def _print_truth(spec: Spec, indent: str) -> None:
    truth = spec.truth
    if truth.class_shares:
        shares = (
            f"{label} {share:.{3 if share >= 0.01 else 5}f}" for label, share in truth.class_shares.items()
        )
        print(f"{indent}class shares: {format_list(shares, 30)}")
    if truth.bayes_error is None:
        print(f"{indent}Bayes error: unknown, since {truth.reason}")
        return
    precision_spec = ".4f" if truth.noise_variance is None else ".5g"
    value_text = format(truth.bayes_error, precision_spec)
    title = "Bayes error" if truth.noise_variance is None else "Bayes error (noise variance)"
    if truth.is_lower_bound:
        print(f"{indent}{title}: at least {value_text}, a lower bound ({truth.reason})")
    else:
        precision = f"standard error {truth.standard_error:.2g}" if truth.standard_error else "exact"
        print(f"{indent}{title}: {value_text} ({precision})")
    if truth.bayes_error_high is not None and truth.bayes_error_high != truth.bayes_error_low:
        interval = f"{truth.bayes_error_low:{precision_spec}} to {truth.bayes_error_high:{precision_spec}}"
        print(f"{indent}  99% interval: {interval}")
    if truth.clean_bayes_error not in (None, truth.bayes_error):
        print(f"{indent}  given the clean values and row: {truth.clean_bayes_error:{precision_spec}}")
    for name, value, bound in (
        ("r2", truth.r2, "at most "),
        ("AUC", truth.auc, "at most "),
        ("log loss", truth.log_loss, "at least "),
        ("concept variation", truth.concept_variation, ""),
    ):
        if value is not None:
            print(f"{indent}{name}: {bound * truth.is_lower_bound}{value:.3f}")


def _print_suite(path: Path, suite: "SuitePlan", survey: "SuiteValidation") -> None:
    counts = {"template": len(suite.templates), "point": suite.design.size, "replicate": suite.replicates}
    product = " x ".join(_format_count(count, noun) for noun, count in counts.items())
    print(f"{path}: {suite.name}, {_format_count(len(suite), 'dataset')}, seed {suite.seed}")
    print(f"{suite.method} design: {product}")
    if suite.design.factors:
        unused = suite.unused_factors
        print_table(
            ("factor", "values"),
            (
                (name, _format_range(factor_range) + " (no template uses it)" * (name in unused))
                for name, factor_range in suite.design.factors.items()
            ),
        )
    if survey.valid_count:
        size = f"about {_format_byte_count(survey.arff_bytes)} on disk as ARFF"
        print(f"{_format_interval(*survey.rows)} rows, {_format_interval(*survey.columns)} columns, {size}")


def _format_range(factor_range: Range) -> str:
    if isinstance(factor_range, Levels):
        return format_list(factor_range.texts)
    return (
        f"{format_value(factor_range.low)} to {format_value(factor_range.high)}"
        + ", integer" * factor_range.is_integer
        + ", log scale" * factor_range.is_log
    )


def _format_interval(minimum: int, maximum: int) -> str:
    return f"{minimum:,}" if minimum == maximum else f"{minimum:,} to {maximum:,}"


def _format_byte_count(byte_count: int) -> str:
    units = ("kB", "MB", "GB", "TB")
    power = min(max((len(str(byte_count)) - 1) // 3, 1), len(units))
    return f"{byte_count / 1000**power:,.1f} {units[power - 1]}"
