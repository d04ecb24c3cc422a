"""Exclusion of test files from the training data, and validation of their labels."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from datagen.errors import DatagenError, format_list, truncate_text
from datagen.experiments.design_matrix import DesignMatrix
from datagen.formats.manifest import read_manifest
from datagen.table import Column, Table

_TEST_NAME_PATTERN = re.compile(r"([._-]?)test(?:ing)?(?=$|[._-])")
_MAX_UNSEEN_FRACTION = 0.5
_MAX_RENAMED_FRACTION = 0.1


def drop_test_splits(paths: Sequence[Path]) -> list[Path]:
    """Return `paths` without each file that is a `<variant>` or the test split of another one among them."""
    names = {(path.parent, path.name.lower()) for path in paths}

    def is_test_split(path: Path) -> bool:
        name = path.name.lower()
        training_names = []
        if _TEST_NAME_PATTERN.search(name):
            training_names += [
                _TEST_NAME_PATTERN.sub(replacement, name)
                for replacement in (r"\1train", r"\1training", r"\1data")
            ]
        training_names.append(re.sub(r"[._]test(?=\.)", "", name))
        if name.count(".") > 1 and (manifest := read_manifest(path)) and manifest.variant:
            training_names.append(name.replace(f".{manifest.variant}.".lower(), "."))
        return any(
            training_name != name and (path.parent, training_name) in names
            for training_name in training_names
        )

    return [path for path in paths if not is_test_split(path)]


def check_test_labels(table: Table, training: DesignMatrix) -> None:
    """Raise if the test rows in `table` spell their classes or an input's labels unlike `training`."""
    columns = {column.name: column for column in table.columns}
    for attribute in (training.target, *training.inputs):
        if attribute is None or attribute.labels is None or attribute.name not in columns:
            continue
        counts = _count_labels(columns[attribute.name])
        if not (unseen_labels := sorted(counts.keys() - set(attribute.labels))):
            continue
        absent_labels = set(attribute.labels) - counts.keys()
        is_respelled = not set(map(_normalize_label, unseen_labels)).isdisjoint(
            map(_normalize_label, attribute.labels)
        )
        unseen_fraction = sum(counts[label] for label in unseen_labels) / sum(counts.values())
        if attribute is training.target:
            # A rare class can be missing from the training rows by chance.
            is_mismatch = is_respelled or unseen_fraction > (
                _MAX_RENAMED_FRACTION if absent_labels else _MAX_UNSEEN_FRACTION
            )
        else:
            is_mismatch = is_respelled and unseen_fraction > _MAX_UNSEEN_FRACTION
        if is_mismatch:
            raise DatagenError(
                f"in {unseen_fraction:.0%} of the test rows, '{truncate_text(attribute.name)}' has labels "
                f"that the training data lacks: {format_list(map(repr, unseen_labels))}. The training labels "
                f"are {format_list(map(repr, attribute.labels))}; use the same labels in both"
            )


def _count_labels(column: Column) -> dict[str, int]:
    if column.labels is None:
        return {}
    counts = np.bincount(column.values[~column.missing_mask], minlength=len(column.labels))
    return {label: count for label, count in zip(column.labels, counts.tolist(), strict=True) if count}


def _normalize_label(label: str) -> str:
    return label.strip(" .'\"").casefold()
