"""Conversion of learners, chains and evaluations to database records, and their reconstruction."""

import pickle
from collections.abc import Callable, Mapping
from dataclasses import asdict, astuple, replace
from typing import Any, TypeVar

from datagen.code_versions import compute_fingerprint
from datagen.errors import DatagenError, format_list
from datagen.expdb.measures import MeasureDefinition, get_builtin_scale
from datagen.expdb.records import (
    NO_PREPROCESSING,
    AlgorithmRecord,
    EvaluationRecord,
    PreprocessingRecord,
    RunRecord,
    SetupRecord,
    format_parameters,
)
from datagen.experiments.components import (
    Component,
    get_settings,
    infer_tasks,
    restore_parameters,
    to_stored_value,
)
from datagen.experiments.dataset import UnavailableError
from datagen.experiments.evaluation import Evaluation
from datagen.experiments.learners import Learner, learner
from datagen.experiments.learners.weka import WekaLearner
from datagen.experiments.preprocessing import Chain, step
from datagen.experiments.tuning import extract_tuning
from datagen.metrics import METRICS
from datagen.runs import CLUSTERING, Value, compute_key

T = TypeVar("T")
# Part of the key wherever it matters that `scaled` maps a column that is constant in training to 0.
_SCALED_ENCODING_REVISION = "scaled 2"
_OTHER_MEASURE_NAMES = ("bayes_error", "baseline_error", "train_rows")


def create_setup_record(run_learner: Learner, task: str, seed: int) -> SetupRecord:
    estimator = run_learner.create_validated_estimator(task, seed)
    class_name, version = type(estimator).__qualname__, run_learner.compute_version(task)
    if isinstance(run_learner, WekaLearner):
        class_name = estimator.class_name
    elif not run_learner.is_builtin and task not in (tasks := infer_tasks(estimator, run_learner.name)):
        raise DatagenError(f"{run_learner.name} supports {format_list(tasks)}, not {task}")
    key = compute_key(
        run_learner.name,
        run_learner.builtin_name,
        class_name,
        version,
        task,
        run_learner.encoding,
        astuple(run_learner.properties),
    )
    source = run_learner.builtin_name or run_learner.source
    algorithm = AlgorithmRecord(
        key, run_learner.name, version, task, source, class_name, run_learner.encoding, run_learner.properties
    )
    values, settings = _describe_parameters(run_learner, estimator)
    if run_learner.encoding == "scaled" and task != CLUSTERING and not run_learner.ignores_constant_columns:
        values.append(_SCALED_ENCODING_REVISION)
    changed = dict(run_learner.get_changed_parameters(task))
    if task == CLUSTERING and "n_clusters" in run_learner.params:
        # It depends on the class count, so it is shown even if it equals the estimator's default.
        changed.setdefault("n_clusters", run_learner.params["n_clusters"])
    if tuning := run_learner.tuning:
        values.append(_fingerprint_tuning(run_learner, task, seed))
        parameters = tuning.to_parameters()
        changed |= (
            parameters if run_learner.is_portable else {n: to_stored_value(v) for n, v in parameters.items()}
        )
        # The default of a tuned parameter is not a value that the setup uses.
        settings = {name: value for name, value in settings.items() if name not in tuning.space}
        settings |= {name: to_stored_value(value) for name, value in parameters.items()}
    return SetupRecord(compute_key(key, values), algorithm, settings, changed)


def _fingerprint_tuning(run_learner: Learner, task: str, seed: int) -> Any:
    """Validate every candidate, and return a JSON value that identifies the search and its code."""
    assert run_learner.tuning
    metric_name = run_learner.tuning.get_metric_name(task)
    candidates = [
        _describe_parameters(candidate, candidate.create_validated_estimator(task, seed))[0]
        for candidate in run_learner.list_candidates(seed)
    ]
    parameters = compute_fingerprint(run_learner.tuning.to_parameters())
    return [parameters, metric_name, METRICS.get_version(metric_name), candidates]


def _describe_parameters(component: Component, estimator: Any) -> tuple[list[Any], dict[str, Value]]:
    """Return the fingerprint of all parameters of `estimator`, and their values as settings."""
    unreported = component.get_unreported_parameters(estimator)
    settings = get_settings(estimator) | {name: to_stored_value(value) for name, value in unreported.items()}
    return compute_fingerprint(estimator.get_params(deep=False) | unreported), settings


def create_preprocessing_record(chain: Chain, task: str, seed: int) -> PreprocessingRecord:
    if not chain.steps:
        return NO_PREPROCESSING
    names, steps, key_parts = [], [], []
    settings: dict[str, Value] = {}
    for chain_step in chain.steps:
        estimator, changed = (
            chain_step.create_validated_estimator(task, seed),
            chain_step.get_changed_parameters(task),
        )
        names.append(f"{chain_step.name}({format_parameters(changed)})" if changed else chain_step.name)
        description = {
            "name": chain_step.name,
            "version": chain_step.compute_version(task),
            "takes": chain_step.input_kind,
        }
        steps.append(
            description | {"source": chain_step.builtin_name or chain_step.source, "changed": changed}
        )
        values, step_settings = _describe_parameters(chain_step, estimator)
        key_parts.append([description, type(estimator).__qualname__, values])
        if chain_step.input_kind == "scaled":
            key_parts[-1].append(_SCALED_ENCODING_REVISION)
        settings |= {f"{chain_step.name}.{name}": value for name, value in step_settings.items()}
    return PreprocessingRecord(compute_key(key_parts), ";".join(names), tuple(steps), settings)


def create_evaluation_record(evaluation: Evaluation) -> EvaluationRecord:
    name, options = evaluation.method.name, evaluation.options
    # An unset option is not part of the key, so that adding an option to a method repeats no run.
    key_options = {
        option: value for option, value in options.items() if option != "path" and value is not None
    }
    for metric in evaluation.metric_names:
        if get_builtin_scale(metric).maximize is not None or metric in _OTHER_MEASURE_NAMES:
            raise DatagenError(
                f"'{metric}' is the name of a built-in measure; register the metric under another"
            )
    measures = {
        metric: asdict(MeasureDefinition(METRICS[metric].maximize)) for metric in evaluation.metric_names
    }
    return EvaluationRecord(compute_key(name, key_options), name, options, measures or None)


class ComponentLoader:
    """Reconstructs a run's learner and chain, and raises unless their keys equal the queued ones."""

    def __init__(self) -> None:
        self._cache: dict[tuple[str, str], Any] = {}

    def load_components(self, run: RunRecord, objects: Mapping[str, bytes]) -> tuple[Learner, Chain, str]:
        task = run.setup.algorithm.task or ""
        return (
            self._load_cached(run.setup.key, task, objects, lambda: _rebuild_learner(run, task)),
            self._load_cached(run.preprocessing.key, task, objects, lambda: _rebuild_chain(run, task)),
            task,
        )

    def _load_cached(self, key: str, task: str, objects: Mapping[str, bytes], rebuild: Callable[[], T]) -> T:
        if (key, task) not in self._cache:
            try:
                # These pickles come from the process that started the run, never from the database.
                self._cache[key, task] = pickle.loads(objects[key]) if key in objects else rebuild()
            except DatagenError as error:
                raise UnavailableError(str(error)) from error
        return self._cache[key, task]  # type: ignore[no-any-return]


def _rebuild_learner(run: RunRecord, task: str) -> Learner:
    algorithm = run.setup.algorithm
    if algorithm.source is None:
        raise DatagenError(f"{algorithm.name} is an object in the Python process that queued it")
    tuning, params = extract_tuning(run.setup.changed)
    rebuilt = learner(
        algorithm.source,
        label=algorithm.name,
        encoding=algorithm.encoding,
        properties=algorithm.properties,
        tuning=tuning,
    )
    rebuilt = rebuilt.with_params(**restore_parameters(params))
    if create_setup_record(rebuilt, task, run.seed).key != run.setup.key:
        raise DatagenError(
            f"{algorithm.name} was queued with {algorithm.version}, "
            f"but this is {rebuilt.compute_version(task)}"
        )
    return rebuilt


def _rebuild_chain(run: RunRecord, task: str) -> Chain:
    steps = []
    for stored in run.preprocessing.steps:
        if stored["source"] is None:
            raise DatagenError(f"{stored['name']} is an object in the Python process that queued it")
        rebuilt = replace(step(stored["source"]), name=stored["name"], input_kind=stored["takes"])
        steps.append(rebuilt.with_params(**restore_parameters(stored["changed"])))
    if create_preprocessing_record(Chain(tuple(steps)), task, run.seed).key != run.preprocessing.key:
        raise DatagenError(f"the code of {run.preprocessing.name} has changed since the run was queued")
    return Chain(tuple(steps))
