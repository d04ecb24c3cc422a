import sys
from typing import Annotated

import typer

from datagen.cli.options import (
    Decimal,
    Encoding,
    Header,
    Ignore,
    Jobs,
    Json,
    Keep,
    Nominal,
    NoTarget,
    Target,
    Task,
    parse_target,
)
from datagen.cli.terminal import print_json, print_table
from datagen.errors import Diagnostics
from datagen.progress import show_progress


def command(
    data: Annotated[
        list[str], typer.Argument(metavar="DATA", help="ARFF, CSV or Parquet files, or directories of them.")
    ],
    group: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="simple, statistical, information, model, landmarking (these five by default), complexity, "
            "concept, openml or all. May be repeated.",
        ),
    ] = None,
    feature: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="One feature or measure. May be repeated.")
    ] = None,
    summary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="mean, sd (these two by default), min, median, max, q25, quantiles, histogram or none. "
            "May be repeated.",
        ),
    ] = None,
    target: Target = None,
    no_target: NoTarget = False,
    task: Task = None,
    nominal: Nominal = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header: Header = None,
    ignore: Ignore = None,
    keep: Keep = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Measure the meta-features of datasets."""
    from datagen.api.describing import describe_paths
    from datagen.formats.reading import ReadOptions

    options = ReadOptions(
        parse_target(target, no_target),
        task,
        nominal or (),
        decimal,
        encoding,
        ignore or (),
        keep or (),
        header,
    )
    diagnostics = Diagnostics()
    with show_progress("Describing") as progress:
        descriptions = describe_paths(
            data,
            diagnostics,
            jobs,
            progress,
            groups=group,
            features=feature,
            summaries=summary,
            options=options,
        )
    for index, (name, description) in enumerate(descriptions.items()):
        assert description.problem
        heading = f"{name}: {description.problem.format_summary()}"
        if as_json:
            print(heading, file=sys.stderr)
        else:
            print("\n" * bool(index) + heading)
            rows = [
                (key, value, description.reasons.get(key, "")) for key, value in description.values.items()
            ]
            print_table(("feature", "value", ""), rows)
    if as_json and descriptions:
        print_json({name: description.values for name, description in descriptions.items()})
    diagnostics.raise_if_any()
