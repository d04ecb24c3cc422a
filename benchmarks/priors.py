"""Natural datasets as arrays against TabICL's prior, in CPU time on one thread.

Usage: python -m benchmarks.priors PYTHON, where the interpreter PYTHON has `tabicl` installed.
"""

import os
import subprocess
import sys
import time

import datagen
from datagen.coverage.filling import get_natural_suite_path
from datagen.parallel.start_methods import SINGLE_THREAD_ENVIRONMENT

# Rows, attributes and the number of datasets.
CASES = [(150, 5, 128), (1024, 50, 32)]
TOLERANCES = (0.01, 0.04)

PEER = """
import random, sys, time
import numpy, torch
from tabicl.prior import PriorDataset

rows, attributes, count = map(int, sys.argv[1:])
torch.set_num_threads(1)
for seed in (random.seed, numpy.random.seed, torch.manual_seed):
    seed(0)
prior = PriorDataset(
    batch_size=1, batch_size_per_gp=1, min_features=attributes, max_features=attributes,
    max_seq_len=rows, prior_type="mix_scm", n_jobs=1,
)
prior.get_batch()
start_time = time.process_time()
for _ in range(count):
    prior.get_batch()
print((time.process_time() - start_time) / count)
"""


def measure_peer(python: str, *case: int) -> float:
    """Return the peer's mean CPU seconds per dataset, with a new model for each."""
    environment = os.environ | SINGLE_THREAD_ENVIRONMENT
    return float(subprocess.check_output([python, "-c", PEER, *map(str, case)], env=environment))


def measure_stream(row_count: int, attribute_count: int, count: int, tolerance: float, truth: bool) -> float:
    """Return our mean CPU seconds per dataset. As for the peer, the first dataset is not counted."""
    params = {"rows": row_count, "attributes": attribute_count, "tolerance": tolerance}
    # Another seed for each measurement, so that none finds its pilot samples in the cache.
    suite = datagen.load(get_natural_suite_path(), params, seed=1 + truth, size=count + 1)
    stream = suite.iter_arrays(jobs=1, truth=truth)
    next(stream)
    start_time = time.process_time()
    for _ in stream:
        pass
    return (time.process_time() - start_time) / count


if __name__ == "__main__":
    for case in CASES:
        peer_seconds = measure_peer(sys.argv[1], *case)
        print(
            f"\n{case[2]} datasets of {case[0]:,} x {case[1]}\n  {'TabICL':32} {peer_seconds * 1000:7.1f} ms"
        )
        for tolerance in TOLERANCES:
            for truth in (False, True):
                seconds = measure_stream(*case, tolerance, truth)
                title = f"tolerance={tolerance}, truth={truth}"
                print(f"  {title:32} {seconds * 1000:7.1f} ms {peer_seconds / seconds:6.1f}x", flush=True)
