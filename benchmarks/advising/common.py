"""Leave-one-family-out splits, losses and bootstrap intervals."""

import re
from pathlib import Path

import numpy as np

from benchmarks.harness import SHARED
from datagen.advice.rebuild.sources import list_real_sources

CACHE_DIRECTORY = Path("generated/advice-benchmark")


def load_real_sources(task):
    return {source.name: source for source in list_real_sources(SHARED / "data", task)}


def get_family(name):
    """Return the name that near duplicates, such as nasa-cm1 and nasa-kc1, share."""
    return re.sub(r"^(nasa|squash|cpu)\b.*|\d+$", r"\1", name)


def exclude_families(meta_dataset, *names):
    families = set(map(get_family, names))
    return meta_dataset.take(np.array([get_family(name) not in families for name in meta_dataset.datasets]))


def format_interval(statistic, *columns, digits=4):
    """Return `statistic` of `columns` with its 95% bootstrap interval, as text."""
    columns = [np.asarray(column) for column in columns]
    samples = np.random.default_rng(0).integers(len(columns[0]), size=(2000, len(columns[0])))
    values = [statistic(*(column[sample] for column in columns)) for sample in samples]
    low, high = np.quantile(values, [0.025, 0.975], method="inverted_cdf")
    return f"{statistic(*columns):.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def compute_ratio(first, second):
    return first.mean() / second.mean()


def compute_loss(scores, merits, trial_count):
    """Return the best score minus the best among the `trial_count` candidates of highest merit."""
    return scores.max() - scores[np.argsort(-merits, kind="stable")[:trial_count]].max()
