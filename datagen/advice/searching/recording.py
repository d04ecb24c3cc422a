"""Records a search's trials in the database, and loads earlier runs for a warm start."""

import json
import uuid
from collections import defaultdict
from dataclasses import replace

from datagen import runs
from datagen.advice.candidates import NO_PREPROCESSING, Candidate, freeze_params
from datagen.advice.meta_dataset import MetaDataset
from datagen.advice.searching.search_data import FOLD_COUNT, SearchData
from datagen.advice.searching.trials import COMPLETE, FAILED, PRUNED, Trial
from datagen.advice.searching.warm_start import RUNS_PER_DATASET
from datagen.advice.stored import SEARCH_METHOD, StoredRun, create_meta_dataset, load_runs
from datagen.errors import DatagenError
from datagen.expdb import Database, records
from datagen.expdb.records import EvaluationRecord, RunRecord
from datagen.experiments.construction import names_estimator
from datagen.experiments.learners import LEARNERS
from datagen.experiments.preprocessing import STEPS
from datagen.experiments.runner.datasets import create_dataset_record
from datagen.experiments.runner.identity import create_preprocessing_record, create_setup_record
from datagen.experiments.sources import load_dataset
from datagen.runs import DatasetDescription, Outcome, compute_key


class TrialRecorder:
    def __init__(
        self, database: Database, search_data: SearchData, name: str, settings: dict[str, object]
    ) -> None:
        self._database, self._search_data = database, search_data
        self.name = f"search {name}"
        self._spec = json.dumps(settings | {"id": uuid.uuid4().hex})
        # Record the training rows as the dataset, since no stored score uses the held-out rows.
        self._dataset = create_dataset_record(
            load_dataset(replace(search_data.train.to_table(), name=f"{name} (searched rows)"))
        )

    def store_description(self, description: DatasetDescription) -> None:
        self._database.store_descriptions([(self._dataset, description)])

    def store_trial(self, trial: Trial, outcome: Outcome | None) -> None:
        task, seed = self._search_data.train.task, self._search_data.validation.seed
        # A pruned trial's score covers fewer folds, so its evaluation key must differ from a full run's.
        options = {"folds": FOLD_COUNT, "tested": trial.folds, "pruned": trial.state == PRUNED}
        if outcome is None or trial.state not in (COMPLETE, PRUNED):
            outcome = Outcome(runs.FAILED if trial.state == FAILED else runs.TIMEOUT, trial.error)
        run = RunRecord(
            self._dataset,
            create_setup_record(trial.candidate.learner, task, seed),
            create_preprocessing_record(trial.candidate.chain, task, seed),
            EvaluationRecord(compute_key(SEARCH_METHOD, options), SEARCH_METHOD, options),
            seed,
            portable=False,
        )
        trial_record = records.Trial(
            run, replace(outcome, started=records.get_utc_now()), trial.elapsed, trial.objective, trial.state
        )
        self._database.store_trials(self.name, self._spec, [trial_record])


def load_best_runs(database: Database, task: str) -> MetaDataset | None:
    """Return each dataset's best reproducible runs, from experiments and searches, or None."""
    chains = {}
    for preprocessing_id, stored_steps in database.connector.query("SELECT id, steps FROM preprocessings")[1]:
        steps = (json.loads(stored_steps) if isinstance(stored_steps, str) else stored_steps) or []
        names = ";".join(str(step["source"]) for step in steps) or NO_PREPROCESSING
        chains[preprocessing_id] = names, freeze_params(steps[-1]["changed"] if steps else {})
    runs_by_dataset: dict[int, list[StoredRun]] = defaultdict(list)
    for run in sorted(load_runs(database, task, include_searches=True), key=lambda run: -run.score):
        candidate = Candidate(run.candidate.algorithm, run.candidate.params, *chains[run.preprocessing_id])
        if len(runs_by_dataset[run.dataset_id]) < RUNS_PER_DATASET and _is_reproducible(candidate, task):
            runs_by_dataset[run.dataset_id].append(replace(run, candidate=candidate))
    best_runs = [run for dataset_runs in runs_by_dataset.values() for run in dataset_runs]
    meta_dataset = create_meta_dataset(database, task, best_runs) if best_runs else None
    return meta_dataset if meta_dataset and meta_dataset.feature_names else None


def _is_reproducible(candidate: Candidate, task: str) -> bool:
    """Return whether `candidate` is valid and built in: database content must never select an import."""
    if candidate.algorithm not in LEARNERS or not {NO_PREPROCESSING, *STEPS}.issuperset(
        candidate.preprocess.split(";")
    ):
        return False
    if any(names_estimator(value) for _, value in (*candidate.params, *candidate.step_params)):
        return False
    try:
        for component in (candidate.learner, *candidate.chain.steps):
            component.create_validated_estimator(task)
    except DatagenError:
        return False
    return True
