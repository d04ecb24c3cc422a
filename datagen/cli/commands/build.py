import sys
from typing import Annotated

import typer

import datagen
from datagen.cli.options import (
    Force,
    Jobs,
    Scheduler,
    Seed,
    Settings,
    Shard,
    SpecPath,
    create_output_option,
    parse_integer,
    parse_params,
)
from datagen.progress import show_progress


def command(
    spec: SpecPath,
    output: Annotated[
        str | None,
        create_output_option(
            "PATH|-",
            "A file, whose extension sets the format; a DIRECTORY/; FILE.h5 for a whole suite; "
            "or - for stdout. By default generated/.",
        ),
    ] = None,
    format: Annotated[str | None, typer.Option(metavar="arff|csv|parquet", help="By default arff.")] = None,
    rows: Annotated[
        int | None, typer.Option(metavar="N", parser=parse_integer, help="Override the number of rows.")
    ] = None,
    size: Annotated[
        int | None, typer.Option(metavar="N", parser=parse_integer, help="Override a suite's size.")
    ] = None,
    seed: Seed = None,
    sample: Annotated[int, typer.Option(metavar="K", help="The independent sample's index.")] = 0,
    settings: Settings = None,
    truth: Annotated[bool, typer.Option("--truth", help="Also write each row's ground truth.")] = False,
    shard: Shard = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Remove the datasets that a suite no longer lists.")
    ] = False,
    context_rows: Annotated[
        int | None,
        typer.Option(
            metavar="N", parser=parse_integer, help="HDF5: the rows before the split. By default 2/3."
        ),
    ] = None,
    keep_missing: Annotated[
        bool,
        typer.Option("--keep-missing", help="HDF5: write missing cells as NaN instead of imputing them."),
    ] = False,
    force: Force = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Build a dataset with its manifest, or a suite's missing datasets."""
    from datagen.builder.build import run_build
    from datagen.builder.options import BuildOptions

    source = datagen.load(spec, parse_params(settings), seed, size=size)
    options = BuildOptions(
        format, rows, sample, truth, shard, prune, force, jobs, scheduler, context_rows, keep_missing
    )
    with show_progress(source.name) as progress:
        result = run_build(source, output, options, progress)
    for note in result.notes:
        print(note, file=sys.stderr)
    if result.summary is not None:
        print(result.summary)
    result.raise_if_failed()
