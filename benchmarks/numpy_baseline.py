"""The model of throughput.xml in NumPy and Polars, in memory: numpy_baseline.py ROWS FILE."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

row_count, rng = int(sys.argv[1]), np.random.default_rng(1)
probabilities = [0.15, 0.1, 0.4, 0.05, 0.3]
means, stddevs = np.array([0, -2, 1.5, -0.5, -1]), np.array([1, 1, 0.4, 0.2, 2])
labels = pl.Series([f"value{number}" for number in range(1, 6)])
labels = labels.cast(pl.Enum(labels))
conditional_cdfs = np.array([*(0.1 + 0.5 * np.eye(5)[:3]), [0, 0, 0, 0.5, 0.5], [0.2] * 5]).cumsum(axis=1)

columns = {}
for number in range(1, 11):
    components = rng.choice(5, row_count, p=probabilities)
    columns[f"x{number}"] = pl.Series(
        means[components] + stddevs[components] * rng.standard_normal(row_count)
    )
codes = {f"c{number}": rng.choice(5, row_count, p=probabilities).astype(np.uint8) for number in range(1, 6)}
for number in range(1, 7):
    u = rng.random(row_count)
    codes[f"d{number}"] = np.sum(
        [u > edge[codes["c1"]] for edge in conditional_cdfs.T[:4]], axis=0, dtype=np.uint8
    )
columns |= {name: labels.gather(values) for name, values in codes.items()}

kinds = {name: "{" + ",".join(labels) + "}" if name in codes else "numeric" for name in columns}
header = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
with Path(sys.argv[2]).open("wb", buffering=0) as file:
    file.write(f"@relation throughput\n{header}@data\n".encode())
    pl.DataFrame(columns).write_csv(file, include_header=False)
