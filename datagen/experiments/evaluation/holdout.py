"""Holdout evaluation on a fraction of the rows, a variant of the spec, or a file."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from datagen.engine.loading import load_expanded
from datagen.errors import DatagenError, SourceLocation, format_suggestion
from datagen.experiments.dataset import DatasetInfo, LoadedDataset, UnavailableError, read_manifest_truth
from datagen.experiments.design_matrix import DesignMatrix
from datagen.experiments.evaluation.evaluator import Evaluator
from datagen.experiments.evaluation.method import (
    REPEATS,
    STRATIFY,
    EvaluationMethod,
    Options,
    should_stratify,
)
from datagen.experiments.evaluation.splits import check_test_fraction, create_random_splits
from datagen.ownership import compute_file_sha256
from datagen.runs import EXACT, LOWER_BOUND, Measure, Outcome
from datagen.spec import literals, values
from datagen.spec.declarations import Field
from datagen.spec.nodes import Node

OPEN_UNIT_INTERVAL = values.Domain(lambda x: (x > 0) & (x < 1), "above 0 and below 1")
SHARE = Field(
    "share", OPEN_UNIT_INTERVAL, "The share of the rows to test on; a third unless `test` is given."
)
TEST = Field("test", str, "Train on all rows, and test on this `<variant>` of the spec, or on this file.")


def _resolve_options(node: Node, options: Options) -> Options:
    test = options["test"]
    if test is None:
        return {**options, "share": options["share"] or 1 / 3}
    if literals.NUMBER.fullmatch(test) and "share" not in node.attrs:
        with TEST.locate_errors(node):
            return {**options, "test": None, "share": OPEN_UNIT_INTERVAL(test)}
    if unused_names := [name for name in ("share", "repeats", "stratify") if name in node.attrs]:
        raise TEST.create_error(
            node, f"the rows are not split, so {unused_names[0]} has no meaning; remove one"
        )
    if not (path := node.resolve_path(test).resolve()).is_file():
        return {"test": test}
    if (sha256 := compute_file_sha256(path)) is None:
        raise TEST.create_error(node, "the file is unreadable; check its permissions")
    return {"test": path.name, "path": str(path), "sha256": sha256}


def _check_dataset(dataset: DatasetInfo, options: Options) -> None:
    if options["test"] is None:
        check_test_fraction(dataset.row_count, options["share"])
    elif "path" in options:
        # If the rows cannot be loaded here, each run makes this check.
        if dataset.load:
            dataset.load().load_test_file(Path(options["path"]))
    elif options["test"] not in (variants := _list_variants(dataset)):
        hint = (
            format_suggestion(options["test"], variants)
            if variants
            else "check the path, or declare a <variant>"
        )
        raise DatagenError(f'test="{options["test"]}" is neither a file nor a variant; {hint}')


def _list_variants(dataset: DatasetInfo) -> list[str]:
    return list(load_expanded(dataset.expanded_spec).variants) if dataset.expanded_spec else []


def evaluate_holdout(evaluator: Evaluator, dataset: LoadedDataset, options: Options) -> Outcome:
    matrix = dataset.scored_matrix
    if options["test"] is not None:
        split_key = ("test", dataset, options["test"], options.get("sha256"))
        outcome = evaluator.compute_outcome(
            [
                evaluator.fit_and_predict(
                    split_key, lambda: (matrix, _load_test_rows(dataset, options)), is_first=True
                )
            ]
        )
        return _add_bayes_error(outcome, evaluator, dataset, options)
    design = (options["share"], options["repeats"], evaluator.seed, should_stratify(dataset, options))
    splits = evaluator.cache.get_or_create(
        ("holdout", dataset, design), lambda: create_random_splits(matrix.y, *design)
    )

    def load_split(repeat: int) -> tuple[DesignMatrix, DesignMatrix]:
        return matrix.take(splits[repeat][0]), matrix.take(splits[repeat][1])

    return evaluator.compute_outcome(
        [
            evaluator.fit_and_predict(
                ("holdout", dataset, design, index), partial(load_split, index), is_first=index == 0
            )
            for index in range(len(splits))
        ]
    )


def _add_bayes_error(
    outcome: Outcome, evaluator: Evaluator, dataset: LoadedDataset, options: Options
) -> Outcome:
    """Add the Bayes error of the test set, which bounds the score on it, where it is known."""
    name = options["test"]
    if "path" in options:
        manifest_truth = read_manifest_truth(Path(options["path"]), dataset.matrix) or {}
        bayes_error, is_lower_bound = manifest_truth.get("bayes_error"), manifest_truth.get("is_lower_bound")
    else:
        truth = evaluator.cache.get_or_create(
            ("truth", dataset, name), lambda: dataset.compute_variant_truth(name)
        )
        bayes_error, is_lower_bound = truth.bayes_error, truth.is_lower_bound
    if bayes_error is None:
        return outcome
    details = {"truth": LOWER_BOUND if is_lower_bound else EXACT}
    return replace(outcome, measures=(Measure("bayes_error", bayes_error),), details=details)


def _load_test_rows(dataset: LoadedDataset, options: Options) -> DesignMatrix:
    if "path" not in options:
        return dataset.generate_variant(options["test"])
    path = Path(options["path"])
    if compute_file_sha256(path) != options["sha256"]:
        raise UnavailableError(
            "the test file was removed or changed since the run was queued", SourceLocation(str(path))
        )
    return dataset.load_test_file(path)


METHOD = EvaluationMethod(
    "holdout",
    "Tests on held-out rows, or on another dataset with the same columns.",
    (SHARE, TEST, REPEATS, STRATIFY),
    evaluate_holdout,
    _check_dataset,
    _resolve_options,
)
