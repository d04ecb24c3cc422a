"""The versions that the bytes of a built file depend on."""

import platform
from functools import cache

import numpy as np
import scipy

from datagen import __version__


@cache
def get_versions() -> dict[str, str]:
    """Return the library versions and CPU features that can change a float's last digits."""
    # Deferred: Polars starts threads, after which workers cannot be forked.
    import polars as pl

    simd_extensions = np.show_config(mode="dicts").get("SIMD Extensions", {}).get("found", [])
    return {
        "datagen": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "scipy": scipy.__version__,
        "polars": pl.__version__,
        "cpu": " ".join([platform.machine(), *simd_extensions]),
    }
