"""The meta-feature declarations, with one module per group."""

from datagen.metafeatures.groups import (
    complexity,
    concept,
    information,
    landmarking,
    model,
    openml,
    simple,
    statistical,
)

_MODULES = (simple, statistical, information, model, landmarking, complexity, concept, openml)
GROUPS = {module.GROUP.name: module.GROUP for module in _MODULES}
DEFAULT_GROUPS = tuple(GROUPS)[:5]
