"""Anonymous replacements for identifier columns, which are independent of all other columns."""

from collections.abc import Sequence

import numpy as np

from datagen.fitting.marginals import create_attgen
from datagen.spec.limits import ITEMS
from datagen.spec.nodes import Node
from datagen.table import Column


def insert_identifiers(dataset: Node, identifiers: Sequence[Column], column_names: Sequence[str]) -> Node:
    """Return `dataset` with an attgen for each of `identifiers`, at its position in `column_names`.

    A numeric identifier becomes the row number, and a nominal one as many labels `v1`, `v2`, ...
    """
    elements = list(dataset.children)
    for column in identifiers:
        if column.labels is None:
            node = create_attgen(attname=column.name, type="formula", expr="row + 1", decimals=0)
        else:
            cardinality = min(len(np.unique(column.values[~column.missing_mask])), ITEMS.maximum)
            node = create_attgen(attname=column.name, type="fixedprob", cardinality=cardinality)
        preceding_names = set(column_names[: column_names.index(column.name)])
        indices = [i for i, element in enumerate(elements) if element.attrs.get("attname") in preceding_names]
        elements.insert(max(indices, default=-1) + 1, node)
    return dataset.with_children(elements)
