"""Group stored datasets into independent units, for significance tests and cross-validation folds."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, select

from datagen.expdb.record_mapping import remove_key_suffix
from datagen.expdb.schema import datasets

_COLUMNS = ("id", "key", "name", "origin", "path", "content_hash", "suite", "replicate", "seed", "sample")


@dataclass(frozen=True)
class DatasetGroups:
    """The groups of one dataset."""

    problem: str
    """Shared by the replicates and samples of one design point, spec or file."""
    unit: int
    """Shared by datasets that are not independent. It is the smallest dataset id among them."""


def read_dataset_groups(connection: Connection, dataset_ids: Collection[int]) -> dict[int, DatasetGroups]:
    """Return the problem and the unit of each dataset in `dataset_ids`, by id.

    Datasets are one unit if they share a seed, their content, a source file, or a design point that has
    unshared seeds. If all are one problem, inference is about that problem, so each sample is a unit.

    Example: `{groups.unit for groups in read_dataset_groups(connection, [1, 2]).values()}`
    """
    selected_ids = set(dataset_ids)
    query = select(*(datasets.c[name] for name in _COLUMNS)).order_by(datasets.c.id)
    rows = [row for row in connection.execute(query) if row.id in selected_ids]
    problems, sources = {}, {}
    seed_sources = defaultdict(set)
    for row in rows:
        problems[row.id], sources[row.id] = _get_problem_and_source(row)
        if row.replicate is not None and row.seed is not None:
            seed_sources[row.suite, row.seed].add(sources[row.id])
    # A factorial design gives each seed to all of its points, so linking those would merge all replicates.
    factorial_points = {point for points in seed_sources.values() if len(points) > 1 for point in points}
    is_single_problem = len(set(problems.values())) == 1
    links: dict[int, list[Hashable]] = defaultdict(list)
    for row in rows:
        if row.content_hash:
            links[row.id].append(("content", row.content_hash))
        if is_single_problem:
            links[row.id].append(("sample", row.seed, row.sample or 0))
            continue
        if row.seed is not None:
            links[row.id].append(("seed", row.seed))
        if row.seed is None or sources[row.id] not in factorial_points:
            links[row.id].append(("source", sources[row.id]))
    units = _find_components(links)
    return {row.id: DatasetGroups(problems[row.id], units[row.id]) for row in rows}


def _get_problem_and_source(row: Row[Any]) -> tuple[str, str]:
    """Return the dataset's problem, and the design point, spec or file that it comes from."""
    name = remove_key_suffix(row.name, row.key)
    if row.sample:
        name = name.replace(f"_sample={row.sample}", "")
    if row.replicate is not None:
        # The name identifies the point; the stored parameters also hold each replicate's random draws.
        match = re.fullmatch(rf"(.*)_r{row.replicate}(|_[^=]+=.*)", name)
        point, overrides = match.groups() if match else (name, "")
        return f"{row.suite}/{point}{overrides}", f"{row.suite}/{point}"
    if row.origin == "spec" and row.path:
        return f"{row.path}/{name}", row.path
    return row.name, row.path or row.name


def _find_components(links: Mapping[int, list[Hashable]]) -> dict[int, int]:
    """Map each id to the smallest id that it reaches through shared keys, by union-find."""
    parents = {dataset_id: dataset_id for dataset_id in links}

    def find_root(dataset_id: int) -> int:
        while parents[dataset_id] != dataset_id:
            parents[dataset_id] = dataset_id = parents[parents[dataset_id]]
        return dataset_id

    first_ids: dict[Hashable, int] = {}
    for dataset_id, keys in links.items():
        for key in keys:
            low, high = sorted((find_root(dataset_id), find_root(first_ids.setdefault(key, dataset_id))))
            parents[high] = low
    return {dataset_id: find_root(dataset_id) for dataset_id in links}
