from pathlib import Path
from typing import Annotated

import typer

import datagen
from datagen.cli import options
from datagen.cli.options import Force, create_output_option, parse_params, parse_target


def command(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="SPEC|DATA|DATABASE", help="A spec, data, a directory or a database. By default, --db."
        ),
    ] = None,
    output: Annotated[
        Path | None, create_output_option("FILE.html", "By default generated/NAME.html.")
    ] = None,
    figures: Annotated[
        Path | None, typer.Option(metavar="DIRECTORY", help="Also save each figure here.")
    ] = None,
    figure_format: Annotated[str, typer.Option(metavar="pdf|svg|png", help="The figures' format.")] = "pdf",
    attributes: Annotated[
        list[str] | None,
        typer.Option("--attribute", metavar="NAME", help="Plot this attribute or pattern. May be repeated."),
    ] = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
    target: options.Target = None,
    no_target: options.NoTarget = False,
    task: options.Task = None,
    nominal: options.Nominal = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    ignore: options.Ignore = None,
    keep: options.Keep = None,
    against: options.Against = None,
    color: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Colour the coverage map by this parameter or meta-feature."),
    ] = None,
    measure: options.Measure = None,
    where: options.Where = None,
    experiment: options.Experiment = None,
    db: options.Db = None,
    jobs: options.Jobs = None,
    force: Force = False,
) -> None:
    """Write an HTML report on a spec, data or a database."""
    path = datagen.report(
        source,
        output,
        params=parse_params(settings) or None,
        target=parse_target(target, no_target),
        figures=figures,
        figure_format=figure_format,
        seed=seed,
        attributes=attributes,
        task=task,
        decimal=decimal,
        encoding=encoding,
        header=header,
        against=against,
        color=color,
        experiment=experiment,
        measure=measure,
        where=where,
        db=db,
        jobs=jobs,
        force=force,
        nominal=nominal or (),
        ignore=ignore or (),
        keep=keep or (),
    )
    print(path)
