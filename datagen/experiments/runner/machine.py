"""The description and relative speed of this machine."""

import os
import platform
import time
from functools import cache

import numpy as np

from datagen.runs import Machine

_REFERENCE_SECONDS = 0.002


@cache
def measure_machine() -> Machine:
    """Return this machine's record. `speed` is 1 if the fixed workload takes 2 ms, and 2 if it takes 1 ms."""
    numbers = np.sin(np.arange(16_384.0))
    min_seconds = min(_time_workload(numbers) for _ in range(7))
    system = f"{platform.system()} {platform.machine()}"
    return Machine(platform.node(), system, os.cpu_count() or 1, round(_REFERENCE_SECONDS / min_seconds, 3))


def _time_workload(numbers: np.ndarray) -> float:
    # Sorting, arithmetic and interpreted code, as in a typical fit.
    start_time = time.perf_counter()
    np.argsort(numbers, kind="stable")
    np.exp(numbers).sum()
    sum(number * number for number in range(10_000))
    return time.perf_counter() - start_time
