"""A JSON file cache, which makes a long computation resumable."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from datagen.files import write_text


def load_or_compute(directory: Path, stage: str, name: str, compute: Callable[[], Any]) -> Any:
    """Return the cached result for `stage` and `name`, calling `compute` only if there is none."""
    path = directory / stage / f"{name}.json"
    if not path.exists():
        write_text(path, json.dumps(compute()))
    return json.loads(path.read_text("utf-8"))
