"""The fork server's imports. Workers inherit them, so no run's time includes an import."""

import gc

from datagen.parallel.start_methods import configure_worker_process


def _import_modules() -> None:
    import sklearn.ensemble  # noqa: F401

    import datagen.experiments.learners.naive_bayes
    import datagen.experiments.runner.batch_executor
    import datagen.experiments.runner.planning  # noqa: F401


# First, because libraries read their thread limits when they are imported.
configure_worker_process()
# Imports create no garbage, and collections take a sixth of their time.
gc.disable()
_import_modules()
# Otherwise each worker's garbage collector would write to, and so copy, all of these pages.
gc.freeze()
gc.enable()
