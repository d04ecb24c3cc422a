"""The report section on the true importance of a spec's attributes."""

import pandas as pd

from datagen.engine.dataset import CompiledDataset
from datagen.reports.page import Part, create_table
from datagen.truth.cells import get_target_labels
from datagen.truth.importance import preview_importance


def create_importance_parts(spec: CompiledDataset) -> list[Part]:
    """Return the importance table, by decreasing Shapley value; nothing if it cannot be computed quickly."""
    if not (importances := preview_importance(spec)):
        return []
    unit = "log loss, in nats" if get_target_labels(spec) else "squared error"
    table = pd.DataFrame(importances).sort_values("shapley", ascending=False, kind="stable")
    return [
        f"Each attribute's part in the true posterior's expected {unit}. loco is the rise without that "
        "attribute. The shapley values add up to the difference between knowing nothing and knowing all. "
        "The columns that end in _se are standard errors.",
        create_table(table[["attribute", "loco", "loco_se", "shapley", "shapley_se"]]),
    ]
