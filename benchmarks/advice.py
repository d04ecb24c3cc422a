"""Accuracy of the advice: `python -m benchmarks.advice [PART...]`.

The parts are `methods`, `tasks`, `strategies`, `aslib`, `search` and `speed`. Slow measurements are kept in
generated/advice-benchmark, so a part can be resumed; delete that directory to repeat them.
"""

import sys

from benchmarks.advising import aslib, ranking, searching, speed, strategies
from datagen.experiments.evaluation.fitting import limit_to_one_thread

PARTS = {
    "methods": ranking.benchmark_methods,
    "tasks": ranking.benchmark_tasks,
    "strategies": strategies.main,
    "aslib": aslib.main,
    "search": searching.main,
    "speed": speed.main,
}

if __name__ == "__main__":
    with limit_to_one_thread():
        for name in sys.argv[1:] or ["methods"]:
            PARTS[name]()
