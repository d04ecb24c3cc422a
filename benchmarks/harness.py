"""Wall-clock timing of processes, side by side."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(__file__).parents[2] / "shared"


@dataclass(frozen=True)
class Timing:
    seconds: float
    mebibytes: float


def measure_command(command: Sequence[object], directory: Path) -> Timing:
    with tempfile.TemporaryFile("w+") as stderr_file:
        start_time = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=directory, stdout=subprocess.DEVNULL, stderr=stderr_file
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            stderr_file.seek(0)
            raise RuntimeError(f"{command} failed:\n{stderr_file.read()}")
    return Timing(time.perf_counter() - start_time, usage.ru_maxrss / 1024)


def compare_commands(
    title: str,
    commands: Mapping[str, Sequence[object]],
    directory: Path,
    round_count: int = 3,
    before_each: Callable[[], object] = lambda: None,
) -> dict[str, Timing]:
    """Run the commands in turn, `rounds` times; print each one's median time as a ratio to the first's."""
    runs: dict[str, list[Timing]] = {name: [] for name in commands}
    for _ in range(round_count):
        for name, command in commands.items():
            before_each()
            runs[name].append(measure_command(command, directory))
    medians = {
        name: Timing(statistics.median(run.seconds for run in timings), max(run.mebibytes for run in timings))
        for name, timings in runs.items()
    }
    baseline_seconds = next(iter(medians.values())).seconds
    print(f"\n{title}")
    for name, timing in medians.items():
        print(
            f"  {name:40} {timing.seconds:8.2f} s {timing.seconds / baseline_seconds:7.2f}x "
            f"{timing.mebibytes:7.0f} MiB"
        )
    return medians
