import sys
from pathlib import Path
from typing import Annotated

import typer

from datagen.cli.options import (
    Against,
    Decimal,
    Encoding,
    Force,
    Header,
    Ignore,
    Jobs,
    Json,
    Keep,
    Nominal,
    NoTarget,
    Seed,
    Settings,
    Target,
    Task,
    create_output_option,
    parse_params,
    parse_target,
)
from datagen.cli.terminal import print_json, print_table
from datagen.progress import show_progress


def _create_threshold_option(condition: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        min=0, max=1, metavar="X", help=f"Exit with 1 if {condition}."
    )
    return option


def command(
    suites: Annotated[
        list[Path],
        typer.Argument(metavar="SUITE|DIRECTORY", help="Specs, directories or data files, combined."),
    ],
    against: Against = None,
    no_reference: Annotated[
        bool, typer.Option("--no-reference", help="Show how evenly the features' ranges are filled.")
    ] = False,
    feature: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[=LOW:HIGH]", help="Replaces the default features. May be repeated."),
    ] = None,
    map_path: Annotated[
        Path | None, typer.Option("--map", metavar="FILE", help="Draw the map, as .png, .svg or .pdf.")
    ] = None,
    color: Annotated[
        str | None, typer.Option(metavar="NAME", help="Colour the map by this parameter or meta-feature.")
    ] = None,
    fill: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Write a suite of N more datasets for the gaps.")
    ] = None,
    vary: Annotated[
        Path | None,
        typer.Option(metavar="SUITE", help="Fill with this suite's templates and factors, not natural ones."),
    ] = None,
    output: Annotated[Path | None, create_output_option("SPEC", "The spec that --fill writes.")] = None,
    min_coverage: Annotated[float | None, _create_threshold_option("coverage is lower")] = None,
    min_converse: Annotated[float | None, _create_threshold_option("its converse is lower")] = None,
    max_auc: Annotated[float | None, _create_threshold_option("the AUC is higher")] = None,
    min_evenness: Annotated[
        float | None, _create_threshold_option("evenness is lower, singly or over pairs")
    ] = None,
    seed: Seed = None,
    settings: Settings = None,
    target: Target = None,
    no_target: NoTarget = False,
    task: Task = None,
    nominal: Nominal = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header: Header = None,
    ignore: Ignore = None,
    keep: Keep = None,
    force: Force = False,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Compare a suite with real datasets in meta-feature space."""
    from datagen.coverage.covering import parse_features
    from datagen.coverage.workflow import run_cover

    names, ranges = parse_features(feature or ())
    thresholds = min_coverage, min_converse, max_auc, min_evenness
    result = run_cover(
        suites,
        against,
        no_reference=no_reference,
        map_path=map_path,
        color=color,
        fill_count=fill,
        vary=vary,
        output=output,
        thresholds=thresholds,
        force=force,
        create_progress=show_progress,
        features=names,
        ranges=ranges,
        params=parse_params(settings),
        seed=seed,
        target=parse_target(target, no_target),
        task=task,
        nominal=nominal or (),
        decimal=decimal,
        encoding=encoding,
        header=header,
        ignore=ignore or (),
        keep=keep or (),
        jobs=jobs,
    )
    if as_json:
        print_json(result.to_dict())
    else:
        for name, decision in result.coverage.decisions:
            print(f"{name}: {decision}", file=sys.stderr)
        for index, section in enumerate(result.format_sections()):
            print(end="\n" * bool(index))
            if isinstance(section, str):
                print(section)
            else:
                print_table(*section)
    result.coverage.require(*thresholds)
