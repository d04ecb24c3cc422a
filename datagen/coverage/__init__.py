"""Compares synthetic datasets with real ones in meta-feature space."""

from datagen.lazy import create_lazy_getattr

# Loaded on first use, since advice imports `space` alone.
_MODULE_BY_NAME = {"cover": "covering", "Coverage": "covering"}
__getattr__ = create_lazy_getattr(__name__, _MODULE_BY_NAME)
