"""Runs every benchmark with its defaults: `python -m benchmarks`."""

import subprocess
import sys

TOPICS = (
    "generating",
    "networks",
    "suites",
    "priors",
    "truth",
    "describe",
    "experiments",
    "coverage",
    "studies",
    "advice",
)

for topic in TOPICS:
    print(f"\n== {topic}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{topic}"], check=False)
