"""Loads a `<dataset>` document, whether standalone, in a suite or from a manifest."""

from collections.abc import Mapping

from datagen.engine.dataset import CompiledDataset
from datagen.engine.elements import GOAL
from datagen.engine.loading import load_dataset
from datagen.errors import Diagnostics
from datagen.goals.parameters import is_free_parameter
from datagen.spec.reader import Document


def load_document(
    document: Document,
    diagnostics: Diagnostics | None = None,
    overrides: Mapping[str, str] | None = None,
    seed: int | None = None,
) -> CompiledDataset:
    """Compile `document`, first solving its free parameters if it has any, or any `<goal>`."""
    diagnostics, overrides = diagnostics or Diagnostics(), overrides or {}
    if any(node.tag == GOAL.tag or is_free_parameter(node) for node in document.root.walk()):
        # Imported on demand: the solver imports the meta-features, which would slow start-up.
        from datagen.goals.solver import solve_goals

        overrides = {**overrides, **solve_goals(document, diagnostics, overrides, seed)}
    return load_dataset(document, diagnostics, overrides, seed)
