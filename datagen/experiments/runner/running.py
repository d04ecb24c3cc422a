"""Queueing of an experiment, and execution of queued runs."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sqlalchemy import select

from datagen.errors import DatagenError
from datagen.expdb import Database, open_database, schema
from datagen.expdb.address import DatabaseLocation
from datagen.expdb.selection import build_results_query
from datagen.experiments.evaluation import METRIC_NAMES
from datagen.experiments.evaluation import evaluation as create_evaluation
from datagen.experiments.learners import learner
from datagen.experiments.preprocessing import chain
from datagen.experiments.runner.datasets import Progress, plan_datasets
from datagen.experiments.runner.describing import parse_groups, update_descriptions
from datagen.experiments.runner.elements import PRIORITY, SEED
from datagen.experiments.runner.local_pool import LocalPool
from datagen.experiments.runner.planning import Alternatives, Choice, Experiment, Plan, plan_runs
from datagen.experiments.runner.queue_loop import Pool, process_queue
from datagen.experiments.runner.reading import exclude_test_files, read_experiment
from datagen.experiments.runner.summary import RunSummary, collect_problems, format_problems, summarise_runs
from datagen.experiments.sources import resolve_sources
from datagen.formats.reading import ReadOptions
from datagen.formats.reading.frames import is_xy_pair
from datagen.metafeatures.selection import PLUGIN_GROUP, get_feature_names
from datagen.parallel.start_methods import start_fork_server
from datagen.parallel.threads import get_core_count
from datagen.spec.building import normalize_source
from datagen.spec.literals import format_value

if TYPE_CHECKING:
    import pandas as pd


def run(
    experiment: str | os.PathLike[str] | None = None,
    db: DatabaseLocation | Database | None = None,
    *,
    data: Any = None,
    algorithms: Any = None,
    preprocess: Any = None,
    evaluation: Any = None,
    name: str | None = None,
    seed: int | None = None,
    priority: int | None = None,
    params: Mapping[str, object] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    retry: bool = False,
    queue: bool = False,
    watch: bool = False,
    target: str | None = None,
    task: str | None = None,
    nominal: Sequence[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    header: bool | None = None,
    metafeatures: str | Sequence[str] | None = None,
) -> "pd.DataFrame":
    """Execute the runs of an experiment that the database lacks, and return all its results.

    Parameters
    ----------
    experiment : path, XML text or element, optional
        An experiment spec. Without it and without `data`, all queued runs are executed.
    db : path, URL or Database, optional
        The database, by default `generated/experiments.db`. It is created if it does not exist.
    data : path, spec, DataFrame, (X, y) or list, optional
        The datasets. With a spec, this and the next three arguments replace the spec's elements.
    algorithms : name, estimator, `learner(...)`, list, or dict by label, optional
    preprocess : name, transformer or list, optional
        Each item is an alternative: a name, a transformer or a list of steps.
    evaluation : method name, `evaluation(...)` or list, optional
        By default, 10-fold cross-validation.
    name, seed, priority : optional
        Override the attributes of `<experiment>`.
    params : mapping, optional
        Overrides the spec's parameters.
    jobs : int, optional
        The number of worker processes; by default, one per core.
    scheduler : str, optional
        The address of a Dask scheduler.
    retry : bool
        Repeat the runs that failed, crashed or timed out.
    queue : bool
        Queue the runs without executing them.
    watch : bool
        Execute whatever is queued, until interrupted.
    target, task, nominal, decimal, encoding, ignore, keep, header : optional
        Apply to the files and DataFrames in `data`, as the attributes of `<data>` do.
    metafeatures : str or list, optional
        The groups of meta-features to store for all datasets, as `<data metafeatures>`.

    Returns
    -------
    DataFrame
        The experiment's rows of the view `results`. A failed run raises nothing: see `status`. The columns
        `target`, `task` and `ignored` give the learning problem, and `converged` whether the run converged.
        Each metric that an evaluation's `metrics` names is a column too.

    Examples
    --------
    ``datagen.run(data="iris.arff", algorithms=["tree", "knn"])[["algorithm", "accuracy"]]``
    """
    start_fork_server()
    read_options = ReadOptions(target, task, nominal, decimal, encoding, ignore, keep, header)
    if data is None and read_options != ReadOptions():
        raise DatagenError(
            "target, task and the other reading options need data=; in a spec, set them on <data>"
        )
    resolved = resolve_experiment(
        experiment, data, algorithms, preprocess, evaluation, name, seed, priority, params, read_options
    )
    if metafeatures is not None:
        if resolved is None:
            raise DatagenError(
                "metafeatures needs an experiment or data; for stored datasets, use db describe"
            )
        resolved = replace(
            resolved, groups_by_source=dict.fromkeys(resolved.sources, parse_groups(metafeatures))
        )
    run_plan = prepare_runs(resolved, jobs)
    with ExitStack() as stack:
        database = db if isinstance(db, Database) else stack.enter_context(open_database(db, create=True))
        summary = execute_runs(database, resolved, run_plan, jobs, scheduler, retry, queue, watch)
        for line in summary.format_description_errors():
            warnings.warn(line, stacklevel=2)
        experiment_ids = None if summary.experiment_id is None else [summary.experiment_id]
        results = database.query(build_results_query(experiment_ids, superseded=experiment_ids is not None))
        return _add_metric_columns(database, results)


def _add_metric_columns(database: Database, results: "pd.DataFrame") -> "pd.DataFrame":
    """Add a column for each user's metric of the runs; `measure.NAME`, if `results` has that name already."""
    evaluations, measures = schema.evaluations, schema.measures
    evaluation_ids = set(results["evaluation_id"])
    with database.connector.begin_read() as connection:
        rows = connection.execute(select(evaluations.c.id, evaluations.c.options)).all()
        options = (row.options or {} for row in rows if row.id in evaluation_ids)
        for name in sorted({name for entry in options for name in entry.get(METRIC_NAMES.name, ())}):
            query = select(measures.c.run_id, measures.c.value).filter_by(name=name, train_rows=None)
            values = {row.run_id: row.value for row in connection.execute(query)}
            results[f"measure.{name}" if name in results else name] = (
                results["run_id"].map(values).astype(float)
            )
    return results


def run_experiment(
    path: str | os.PathLike[str] | None,
    db: DatabaseLocation | None,
    *,
    params: Mapping[str, object],
    seed: int | None,
    jobs: int | None,
    scheduler: str | None,
    retry: bool,
    queue: bool,
    watch: bool,
    open_progress: Callable[[str], AbstractContextManager[Progress]],
    log: Callable[[str], object],
) -> RunSummary:
    """Execute an experiment spec as `run` does, with progress reports, and return its summary.

    `open_progress(title)` is entered for each phase. `log` receives a line for each distinct learning
    problem before any run starts. If `path` is None and `watch` is false, the database must exist.
    """
    experiment = resolve_experiment(path, seed=seed, params=params or None)
    with open_progress("Reading the datasets") as progress:
        run_plan = prepare_runs(experiment, jobs, progress)
    problems = collect_problems(run_plan.runs)
    for line in format_problems(problems):
        log(line)
    with (
        open_database(db, create=bool(experiment) or watch) as database,
        open_progress("Running") as progress,
    ):
        summary = execute_runs(database, experiment, run_plan, jobs, scheduler, retry, queue, watch, progress)
    return replace(summary, problems=problems)


def prepare_runs(
    experiment: Experiment | None, jobs: int | None, progress: Progress = lambda *_: None
) -> Plan:
    """Validate `experiment`, read its datasets and return its runs. No database is opened."""
    if jobs is not None and jobs < 1:
        raise DatagenError(f"jobs must be 1 or more, not {jobs}")
    if experiment is None:
        return Plan()
    return plan_runs(experiment, plan_datasets(experiment.sources, jobs or get_core_count(), progress))


def execute_runs(
    database: Database,
    experiment: Experiment | None,
    run_plan: Plan,
    jobs: int | None = None,
    scheduler: str | None = None,
    retry: bool = False,
    queue: bool = False,
    watch: bool = False,
    progress: Progress = lambda *_: None,
) -> RunSummary:
    """Queue the planned runs and, unless `queue` is true, execute them."""
    if experiment is None and (queue or retry):
        raise DatagenError("queue and retry need an experiment; name its spec")
    if (queue or watch) and run_plan.objects:
        raise DatagenError(
            "queue and watch do not support objects or DataFrames; use class references and files"
        )
    if queue and watch:
        raise DatagenError("queue=True and watch=True (--queue and --watch) are mutually exclusive")
    with closing(_create_pool(jobs, None if queue else scheduler)) as pool:
        experiment_id = None
        if experiment:
            experiment_id = database.enqueue(
                experiment.name,
                experiment.text,
                run_plan.runs,
                experiment.priority,
                retry,
                experiment.arguments,
                experiment.path,
            )
        # Neither of these returns after the runs, and the queue does not record the requested groups.
        errors = _describe_datasets(database, run_plan, jobs, progress) if queue or watch else {}
        if queue:
            return replace(summarise_runs(database, experiment_id, []), description_errors=errors)
        with database.open_runner(None if watch else experiment_id) as runner:
            executed_ids = process_queue(runner, pool, run_plan.objects, watch, progress)
    errors = _describe_datasets(database, run_plan, jobs, progress)
    return replace(summarise_runs(database, experiment_id, executed_ids), description_errors=errors)


def _describe_datasets(
    database: Database, run_plan: Plan, jobs: int | None, progress: Progress
) -> dict[str, str]:
    """Store the requested and the plugins' meta-features that datasets lack; return the errors by dataset."""
    plugin_groups = (PLUGIN_GROUP,) if get_feature_names(PLUGIN_GROUP) else ()
    errors: dict[str, str] = {}
    for groups, keys in run_plan.dataset_keys_by_groups.items():
        errors |= update_descriptions(
            database, groups + plugin_groups, keys, jobs, run_plan.objects, progress
        ).errors
    return errors


def resolve_experiment(
    experiment: str | os.PathLike[str] | None,
    data: Any = None,
    algorithms: Any = None,
    preprocess: Any = None,
    evaluation: Any = None,
    name: str | None = None,
    seed: int | None = None,
    priority: int | None = None,
    params: Mapping[str, object] | None = None,
    read_options: ReadOptions | None = None,
) -> Experiment | None:
    """Return the experiment that the arguments of `run` specify; None means all queued runs."""
    changes: dict[str, Any] = {"name": name}
    if seed is not None:
        changes["seed"] = SEED.parse(format_value(seed))
    if priority is not None:
        changes["priority"] = PRIORITY.parse(format_value(priority))
    if data is not None:
        changes["sources"] = [
            source
            for item in ([data] if is_xy_pair(data) else _to_list(data))
            for source in resolve_sources(item, read_options)
        ]
    if evaluation is not None:
        changes["evaluations"] = list(map(create_evaluation, _to_list(evaluation)))
    resolved = None
    if experiment is not None:
        resolved = read_experiment(
            normalize_source(experiment), {key: format_value(value) for key, value in (params or {}).items()}
        )
    elif data is not None and algorithms is not None and not params:
        resolved = Experiment(
            "python", (), lambda _: Alternatives((), [Choice(chain())]), [create_evaluation()]
        )
    elif any(argument is not None for argument in (algorithms, preprocess, params, *changes.values())):
        raise DatagenError("give an experiment spec, or both data and algorithms; params are for a spec")
    if resolved:
        if any(argument is not None for argument in (data, algorithms, preprocess, evaluation, seed)):
            resolved = replace(resolved, arguments=None)
        changes["alternatives"] = _override_alternatives(resolved.alternatives, algorithms, preprocess)
        resolved = replace(resolved, **{key: value for key, value in changes.items() if value is not None})
        resolved = replace(resolved, sources=exclude_test_files(resolved.sources, resolved.evaluations))
    return resolved


def _create_pool(jobs: int | None, scheduler: str | None) -> Pool:
    if scheduler is None:
        return LocalPool(jobs or get_core_count())
    from datagen.experiments.runner.cluster_pool import ClusterPool

    return ClusterPool(scheduler, jobs)


def _override_alternatives(
    get_alternatives: Callable[[Any], Alternatives], algorithms: Any, preprocess: Any
) -> Callable[[Any], Alternatives]:
    changes: dict[str, Any] = {}
    if isinstance(algorithms, Mapping):
        changes["learners"] = [Choice(learner(source, label=label)) for label, source in algorithms.items()]
    elif algorithms is not None:
        changes["learners"] = [Choice(learner(source)) for source in _to_list(algorithms)]
    if preprocess is not None:
        changes["chains"] = [Choice(chain(source)) for source in _to_list(preprocess)]
    return lambda dataset: replace(get_alternatives(dataset), **changes)


def _to_list(value: Any) -> list[Any]:
    if isinstance(value, list | tuple) and not value:
        raise DatagenError("an empty list specifies no runs; pass at least one item")
    return list(value) if isinstance(value, list | tuple) else [value]
