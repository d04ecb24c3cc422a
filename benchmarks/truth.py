"""The CPU time and accuracy of the written truth: `python -m benchmarks.truth`."""

import time

import numpy as np
from scipy import stats

import datagen

_NOISE_STD, _MISSING_RATE, _ROW_COUNT = 0.5, 0.2, 2000


def compute_closed_form(attribute_count: int) -> float:
    """Return the Bayes error of the sign of a sum of noisy, partly missing standard normals."""
    known_counts = np.arange(attribute_count + 1)
    correlations = np.sqrt(known_counts / attribute_count / (1 + _NOISE_STD**2))
    probabilities = stats.binom.pmf(known_counts, attribute_count, 1 - _MISSING_RATE)
    return float(probabilities @ np.arccos(correlations) / np.pi)


def main() -> None:
    print(
        "| Attributes | Closed form | `bayes_error` | Statistics | `p_LABEL` per row |\n" + "| --- " * 5 + "|"
    )
    for attribute_count in (4, 20, 25):
        spec = datagen.load(
            f"""<dataset><attgen attname="x" count="{attribute_count}" type="normal"/>
            <concept type="formula" expr="sum('x*') > 0"/><noise attributes="x*" stddev="{_NOISE_STD}"/>
            <missing attributes="x*" rate="{_MISSING_RATE}"/></dataset>"""
        )
        start = time.process_time()
        bayes_error = spec.truth.bayes_error
        middle = time.process_time()
        spec.sample_truth(_ROW_COUNT, jobs=1)
        row_milliseconds = 1000 * (time.process_time() - middle) / _ROW_COUNT
        print(
            f"| {attribute_count} | {compute_closed_form(attribute_count):.4f} | {bayes_error:.4f} "
            f"| {middle - start:.1f} s | {row_milliseconds:.2f} ms |"
        )


if __name__ == "__main__":
    main()
