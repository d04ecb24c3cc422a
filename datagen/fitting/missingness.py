"""An attribute's missing values, as `<missing>` elements."""

import numpy as np

from datagen.fitting.groups import group_classes
from datagen.models.numerics import round_significant
from datagen.spec.nodes import Node
from datagen.spec.syntax import quote_name, quote_text
from datagen.table import Column


def fit_missing_elements(column: Column, target: Column | None) -> list[Node]:
    """Return one `<missing>` element for `column`, or one per group of classes with a different rate."""
    missing = column.missing_mask
    if not missing.any():
        return []
    element = Node("missing", {}).with_attrs(attributes=[column.name])
    if target is None or target.labels is None:
        return [element.with_attrs(rate=round_significant(missing.mean(), 3))]
    groups = group_classes(missing.astype(np.intp), target.values.astype(np.intp), len(target.labels))
    elements = []
    for group in groups:
        if rate := missing[np.isin(target.values, group)].mean():
            condition = " or ".join(
                f"{quote_name(target.name)} == {quote_text(target.labels[code])}" for code in group
            )
            elements.append(
                element.with_attrs(
                    rate=round_significant(rate, 3), where=condition if len(groups) > 1 else None
                )
            )
    return elements
