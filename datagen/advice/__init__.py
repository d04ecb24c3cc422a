"""Algorithm selection for new data: a ranking from meta-learning, and a warm-started pipeline search."""

from datagen.lazy import create_lazy_getattr

# Loaded on first use, since `recommend` needs neither Optuna nor the database.
_MODULE_BY_NAME = {"recommend": "recommending", "search": "searching.running"}
__all__ = list(_MODULE_BY_NAME)
__getattr__ = create_lazy_getattr(__name__, _MODULE_BY_NAME)
