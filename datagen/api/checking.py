"""Validates and summarises a spec without writing files."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from datagen.api.spec import Spec
from datagen.api.specs import resolve_public_spec
from datagen.builder.manifest import describe_model
from datagen.errors import RootError
from datagen.notebook import HtmlDisplay
from datagen.spec.literals import parse_scalar
from datagen.spec.ranges import Levels
from datagen.spec.reader import Source
from datagen.truth.importance import preview_importance

if TYPE_CHECKING:
    from datagen.api.suite import Cell, Suite
    from datagen.builder.suite_validation import SuiteValidation


@dataclass(frozen=True)
class DatasetCheck(HtmlDisplay):
    spec: Spec

    def to_dict(self) -> dict[str, Any]:
        spec = self.spec
        summary = {"kind": "dataset", "name": spec.name, "rows": spec.rows, "seed": spec.seed}
        variants = {
            name: {"rows": variant.rows, "truth": describe_model(variant, variant.rows).truth}
            for name, variant in spec.variants.items()
        }
        params = {name: parse_scalar(text) for name, text in spec.params.items()}
        importances = preview_importance(spec)
        return {
            **summary,
            "params": params,
            **describe_model(spec, spec.rows).to_dict(),
            "importance": importances and list(map(asdict, importances)),
            "variants": variants,
        }


@dataclass(frozen=True)
class SuiteCheck(HtmlDisplay):
    suite: "Suite"
    survey: "SuiteValidation"

    def to_dict(self) -> dict[str, Any]:
        suite, survey = self.suite, self.survey
        return {
            "kind": "suite",
            "name": suite.name,
            "datasets": len(suite),
            "seed": suite.seed,
            "design": suite.method,
            "replicates": suite.replicates,
            "factors": {
                name: {"values": list(map(parse_scalar, factor_range.texts))}
                if isinstance(factor_range, Levels)
                else {
                    "min": factor_range.low,
                    "max": factor_range.high,
                    "integer": factor_range.is_integer,
                    "log": factor_range.is_log,
                }
                for name, factor_range in suite.design.factors.items()
            },
            "rows": list(survey.rows),
            "columns": list(survey.columns),
            "arff_bytes": survey.arff_bytes,
        }


@dataclass(frozen=True)
class ExperimentCheck(HtmlDisplay):
    name: str
    seed: int
    datasets: int
    runs: int
    algorithms: Mapping[str, int]
    """The run count of each algorithm."""

    def to_dict(self) -> dict[str, Any]:
        return {"kind": "experiment", **asdict(self)}


CheckResult = DatasetCheck | SuiteCheck | ExperimentCheck


def check(
    spec: "Source | Spec | Suite | Cell",
    *,
    params: Mapping[str, object] | None = None,
    seed: int | None = None,
    jobs: int | None = None,
) -> CheckResult:
    """Validate and summarise a dataset spec, a suite or an experiment. No file is written.

    Parameters
    ----------
    spec : path, str, Spec, Suite or Cell
        The spec's path, its XML text, or a loaded spec.
    params, seed
        As for `load`. Not allowed with a loaded spec.
    jobs : int, optional
        The number of processes that compile or read the datasets of a suite or an experiment.

    Returns
    -------
    DatasetCheck, SuiteCheck or ExperimentCheck
        Its `to_dict()` is what `datagen check --json` prints for the file.

    Raises
    ------
    DatagenError
        If the spec, or any dataset of a suite, is invalid.

    Examples
    --------
    >>> datagen.check("specs/first.xml").to_dict()["kind"]
    'dataset'
    """
    result = inspect_spec(spec, params, seed, jobs)
    if isinstance(result, SuiteCheck):
        result.survey.raise_if_invalid()
    return result


def inspect_spec(
    spec: "Source | Spec | Suite | Cell",
    params: Mapping[str, object] | None,
    seed: int | None,
    jobs: int | None,
) -> CheckResult:
    """Return the result of `check`, but leave the errors of a suite's datasets in it instead of raising."""
    try:
        resolved = resolve_public_spec(spec, params, seed)
    except RootError as error:
        if error.root != "experiment":
            raise
        return _check_experiment(spec, params or {}, seed, jobs)
    if isinstance(resolved, Spec):
        # Some errors, such as a division by zero, occur only during sampling.
        for dataset in (resolved, *resolved.variants.values()):
            dataset.sample_table(min(dataset.rows, dataset.model.block_size))
        return DatasetCheck(resolved)
    from datagen.builder.suite_validation import validate_suite

    return SuiteCheck(resolved, validate_suite(resolved, jobs))


def _check_experiment(
    spec: Any, params: Mapping[str, object], seed: int | None, jobs: int | None
) -> CheckResult:
    from datagen.experiments.runner.running import prepare_runs, resolve_experiment

    experiment = resolve_experiment(spec, params=params, seed=seed)
    assert experiment
    runs = {run.key: run for run in prepare_runs(experiment, jobs).runs}.values()
    run_counts = dict(Counter(run.setup.algorithm.name for run in runs))
    dataset_count = len({run.dataset.key for run in runs})
    return ExperimentCheck(experiment.name, experiment.seed, dataset_count, len(runs), run_counts)
