"""Expansion of an experiment into runs. All validation happens here, before any run is queued."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import Any, Generic, TypeVar

import cloudpickle

from datagen.errors import DatagenError, Diagnostics, SourceLocation
from datagen.expdb.records import DatasetRecord, PreprocessingRecord, RunRecord, SetupRecord
from datagen.experiments.evaluation import Evaluation
from datagen.experiments.learners import Learner, set_cluster_count
from datagen.experiments.learners.weka import WekaLearner
from datagen.experiments.preprocessing import Chain
from datagen.experiments.runner.datasets import MAX_DIAGNOSTICS, PlannedDataset, get_dataset_info
from datagen.experiments.runner.delegate import Delegate
from datagen.experiments.runner.identity import (
    create_evaluation_record,
    create_preprocessing_record,
    create_setup_record,
)
from datagen.experiments.sources import DataSource
from datagen.runs import CLUSTERING
from datagen.spec.limits import Limit

T = TypeVar("T")
R = TypeVar("R", SetupRecord, PreprocessingRecord)
RUN_LIMIT = Limit(2_000_000, "runs in one experiment")


@dataclass(frozen=True, eq=False)
class Choice(Generic[T]):
    """A learner or chain, with its source location and label."""

    value: T
    location: SourceLocation | None = None
    label: str | None = None


@dataclass(frozen=True, eq=False)
class Alternatives:
    learners: Sequence[Choice[Learner]]
    chains: Sequence[Choice[Chain]]


@dataclass(frozen=True, eq=False)
class Experiment:
    name: str
    sources: Sequence[DataSource]
    alternatives: Callable[[DatasetRecord], Alternatives]
    evaluations: Sequence[Evaluation]
    seed: int = 0
    priority: int = 0
    text: str | None = None
    arguments: str | None = None
    """The spec's parameter overrides; None if other arguments changed the experiment too."""
    path: str | None = None
    """The absolute path of the spec's file."""
    groups_by_source: Mapping[DataSource, tuple[str, ...]] = field(default_factory=dict)
    """The meta-feature groups that are requested for each source."""


@dataclass(frozen=True, eq=False)
class Plan:
    runs: list[RunRecord] = field(default_factory=list)
    objects: dict[str, bytes] = field(default_factory=dict)
    dataset_keys_by_groups: dict[tuple[str, ...], list[str]] = field(default_factory=dict)
    """The keys of all datasets, by their requested meta-feature groups."""


def plan_runs(experiment: Experiment, datasets: Sequence[PlannedDataset]) -> Plan:
    planner = _Planner(experiment)
    for evaluation in experiment.evaluations:
        with planner.diagnostics.collect():
            evaluation.check_options_apply(
                [get_dataset_info(planned_dataset.record) for planned_dataset in datasets]
            )
    with closing(planner.delegate):
        for planned_dataset in datasets:
            with planner.diagnostics.collect(planned_dataset.location):
                planner.add_dataset(planned_dataset, len(datasets))
            if len(planner.diagnostics.entries) >= MAX_DIAGNOSTICS:
                break
    planner.diagnostics.raise_if_any()
    for source, planned_dataset in zip(experiment.sources, datasets, strict=True):
        groups = experiment.groups_by_source.get(source, ())
        planner.plan.dataset_keys_by_groups.setdefault(groups, []).append(planned_dataset.record.key)
    return planner.plan


class _Planner:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.plan, self.diagnostics = experiment, Plan(), Diagnostics()
        self.delegate = Delegate()
        self._get_setup_record, self._get_chain_record = (
            cache(self._create_setup_record),
            cache(self._create_chain_record),
        )

    def add_dataset(self, planned_dataset: PlannedDataset, dataset_count: int) -> None:
        dataset, experiment = planned_dataset.record, self.experiment
        alternatives = experiment.alternatives(dataset)
        RUN_LIMIT.check(
            dataset_count
            * len(alternatives.learners)
            * len(alternatives.chains)
            * len(experiment.evaluations)
        )
        for choice in alternatives.learners:
            if choice.value.is_oracle and dataset.spec is None and not dataset.truth:
                raise DatagenError(
                    f"bayes needs the true posterior, and {dataset.name} is neither a spec nor an unchanged "
                    "built file; run bayes in an experiment on generated data only",
                    choice.location,
                )
        if planned_dataset.table is not None:
            self.plan.objects[dataset.key] = cloudpickle.dumps(planned_dataset.table)
        for evaluation in experiment.evaluations:
            try:
                evaluation.method.check(get_dataset_info(dataset), evaluation.options)
            except DatagenError as error:
                raise DatagenError(f"{dataset.name}: {error}") from error
            task, evaluation_record = (
                evaluation.method.task or dataset.task or "",
                create_evaluation_record(evaluation),
            )
            class_count = dataset.classes if task == CLUSTERING else None
            setups = self._create_records(alternatives.learners, self._get_setup_record, task, class_count)
            chains = self._create_records(alternatives.chains, self._get_chain_record, task)
            for (chain, chain_record), (learner, setup) in product(chains, setups):
                is_portable = (
                    planned_dataset.table is None and learner.value.is_portable and chain.value.is_portable
                )
                run_options = (
                    experiment.seed,
                    evaluation.timeout,
                    evaluation.keep_predictions,
                    is_portable,
                    learner.label,
                )
                self.plan.runs.append(
                    RunRecord(dataset, setup, chain_record, evaluation_record, *run_options)
                )

    def _create_records(
        self,
        choices: Sequence[Choice[T]],
        create_record: Callable[..., SetupRecord | PreprocessingRecord],
        *arguments: object,
    ) -> Iterator[tuple[Choice[T], Any]]:
        for choice in choices:
            with self.diagnostics.collect(choice.location):
                yield choice, create_record(choice.value, *arguments)

    def _create_setup_record(self, learner: Learner, task: str, class_count: int | None) -> SetupRecord:
        learner = set_cluster_count(learner, class_count) if task == CLUSTERING else learner
        return self._create_record(create_setup_record, learner, task, learner.name)

    def _create_chain_record(self, chain: Chain, task: str) -> PreprocessingRecord:
        return self._create_record(
            create_preprocessing_record, chain, task, ";".join(step.name for step in chain.steps)
        )

    def _create_record(
        self, create_record: Callable[..., R], component: Learner | Chain, task: str, name: str
    ) -> R:
        if component.is_portable:
            # A JVM cannot be restarted, and would keep its threads and signal handlers in the user's process.
            isolate = isinstance(component, WekaLearner)
            return self.delegate.call(create_record, component, task, self.experiment.seed, isolate=isolate)
        record = create_record(component, task, self.experiment.seed)
        try:
            self.plan.objects[record.key] = cloudpickle.dumps(component)
        except Exception as error:
            raise DatagenError(f"{name} cannot be sent to a worker process: {error}") from error
        return record
