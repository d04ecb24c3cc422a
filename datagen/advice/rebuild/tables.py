"""Writes one task's measurements as the tables that `datagen.advice.shipped` reads."""

import csv
import io
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from datagen.advice.rebuild.sources import Source
from datagen.files import write_text

StageResults = Mapping[str, Any]
"""One dataset's results, by stage name."""


def write_tables(directory: Path, measurements: Sequence[tuple[Source, StageResults]]) -> None:
    def write_table(name: str, rows: Iterable[Mapping[str, Any]]) -> None:
        write_text(directory / f"{name}.csv", _format_csv(list(rows)))

    write_table(
        "credit",
        ({"dataset": source.name, "credit": source.credit} for source, _ in measurements if source.credit),
    )
    write_table("features", ({"dataset": source.name} | stages["profile"] for source, stages in measurements))
    for table, key in (("scores", "score"), ("seconds", "seconds")):
        write_table(
            table,
            (
                {"dataset": source.name} | {_format_heading(run): run[key] for run in stages["runs"]}
                for source, stages in measurements
            ),
        )
    steps = [
        (source.name, step, stages) for source, stages in measurements for step in stages.get("shifts", ())
    ]
    write_table(
        "shifts", ({"dataset": name, "step": step} | stages["shifts"][step] for name, step, stages in steps)
    )
    write_table(
        "gains",
        ({"dataset": name, "step": step} | _compute_gains(stages, step) for name, step, stages in steps),
    )


def _compute_gains(stages: StageResults, step: str) -> dict[str, float]:
    # R² is unbounded below, and any value under -1 indicates a failure.
    return {
        run["algorithm"]: max(run["after"], -1) - max(run["before"], -1)
        for run in stages["gains"]
        if run["preprocess"] == step
    }


def _format_heading(run: Mapping[str, Any]) -> str:
    return f"{run['algorithm']} {json.dumps(run['params'])}" if run["params"] else str(run["algorithm"])


def _format_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(
        text, list(dict.fromkeys(key for row in rows for key in row)), lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows({key: _format_cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _format_cell(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    return f"{round(value, 5) + 0.0:.4g}" if math.isfinite(value) else ""
