import sys
from pathlib import Path
from typing import Annotated

import typer

import datagen
from datagen.cli.options import Jobs, Json, Shard
from datagen.cli.terminal import print_json
from datagen.progress import show_progress


def command(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="MANIFEST|DIRECTORY", help="The output of datagen build."),
    ],
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Also generate each file from its manifest, and compare.")
    ] = False,
    shard: Shard = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Check built data against its manifests and its declarations."""
    with show_progress("Verifying") as progress:
        result = datagen.verify(*paths, rebuild=rebuild, shard=shard, jobs=jobs, progress=progress)
    for note in result.notes:
        print(note, file=sys.stderr)
    if as_json:
        print_json(result.to_dict())
    else:
        print(result)
    result.raise_if_failed()
