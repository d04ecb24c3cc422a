"""Learners, preprocessing and evaluation, and the runner that stores their results."""

from datagen.lazy import create_lazy_getattr

# Loaded on first use, so that `datagen run` can start its workers' imports before its own.
_MODULE_BY_NAME = {
    "run": "runner.running",
    "learner": "learners",
    "tune": "tuning",
    "step": "preprocessing",
    "chain": "preprocessing",
    "evaluate": "standalone",
    "train": "standalone",
}
__all__ = list(_MODULE_BY_NAME)
__getattr__ = create_lazy_getattr(__name__, _MODULE_BY_NAME)
