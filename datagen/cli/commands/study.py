import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from datagen.cli.options import Db, Experiment, Force, Json, Measure, Where, parse_integer
from datagen.cli.terminal import print_json, print_table
from datagen.errors import DatagenError

command = typer.Typer(
    help="Analyse the experiment database: when a learner fails, and why.", no_args_is_help=True
)

Alpha = Annotated[float, typer.Option(metavar="P", help="The family-wise error rate.")]
Direction = Annotated[
    bool | None,
    typer.Option("--higher-is-better/--lower-is-better", help="For a measure of undeclared direction."),
]
Format = Annotated[str, typer.Option(metavar="table|csv|markdown|latex", help="The format of the table.")]
Plot = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Save the study's figure as .pdf, .svg or .png.")
]


def _print_study(
    name: str,
    as_json: bool,
    format: str,
    plot: Path | None,
    force: bool,
    axis: list[str] | None = None,
    **options: Any,
) -> None:
    from datagen.studies import study
    from datagen.studies.results import format_rows, to_json_records

    if format != "table":
        from datagen.reports.tables import check_table_format, format_table

        check_table_format(format)
        if as_json:
            raise DatagenError(f"--json and --format {format} are mutually exclusive; omit one")
    if plot:
        from datagen.reports.studies import plot as plot_study

        plot_study(name, output=plot, axes=axis, force=force, **options)
    elif axis:
        raise DatagenError("--axis applies to the figure; add --plot FILE")
    table = study(name, **options)
    if as_json:
        print_json(to_json_records(table))
    elif format != "table":
        print(format_table(table, format).rstrip("\n"))
    else:
        print_table(*format_rows(table))
        print()
    note_stream = sys.stderr if as_json or format != "table" else sys.stdout
    for note in table.attrs["notes"]:
        print(note if note.isprintable() else repr(note), file=note_stream)


@command.command()
def effect(
    factor: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FACTOR",
            help="A parameter, suite factor, meta-feature or step. By default, all that were varied.",
        ),
    ] = None,
    measure: Measure = None,
    where: Where = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Separately for each level of this. May be repeated."),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="LEVEL", help="The reference level. By default the first level.")
    ] = None,
    alpha: Alpha = 0.05,
    higher_is_better: Direction = None,
    experiment: Experiment = None,
    db: Db = None,
    format: Format = "table",
    plot: Plot = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Estimate a factor's effect on a measure.

    Runs are paired where the design allows, and each estimate has an interval.
    """
    _print_study("effect", **locals())


@command.command()
def regress(
    formula: Annotated[
        str | None,
        typer.Argument(
            metavar="FORMULA",
            help='Such as "accuracy ~ algorithm * (flip + irrelevant)". By default, the learner crossed '
            "with every varied factor.",
        ),
    ] = None,
    measure: Measure = None,
    where: Where = None,
    alpha: Alpha = 0.05,
    higher_is_better: Direction = None,
    experiment: Experiment = None,
    db: Db = None,
    format: Format = "table",
    plot: Plot = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Regress a measure on several factors.

    It prints slopes, adjusted effects, interactions and their shares of the variance.
    """
    _print_study("regress", **locals())


@command.command()
def compare(
    measure: Measure = None,
    where: Where = None,
    pairs: Annotated[bool, typer.Option("--pairs", help="Show each pair's test.")] = False,
    alpha: Alpha = 0.05,
    higher_is_better: Direction = None,
    experiment: Experiment = None,
    db: Db = None,
    format: Format = "table",
    plot: Plot = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Compare learners across datasets.

    It prints mean ranks, corrected tests, and the learners that tie with the best.
    """
    _print_study("compare", **locals())


@command.command()
def mine(
    model: Annotated[str, typer.Option(metavar="tree|rules|associations", help="The model type.")] = "tree",
    properties: Annotated[
        bool, typer.Option("--properties", help="Predict the winner's properties instead of its name.")
    ] = False,
    depth: Annotated[int, typer.Option(metavar="N", help="Maximum conditions per rule.")] = 3,
    margin: Annotated[
        float, typer.Option(metavar="X", help="A score this close to the best wins too.")
    ] = 0.0,
    metafeatures: Annotated[bool, typer.Option(help="Use meta-features beside suite parameters.")] = True,
    axis: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A factor or meta-feature for an axis of --plot. Give it twice."),
    ] = None,
    measure: Measure = None,
    where: Where = None,
    alpha: Alpha = 0.05,
    higher_is_better: Direction = None,
    experiment: Experiment = None,
    db: Db = None,
    format: Format = "table",
    plot: Plot = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Find rules that predict the best learner.

    A rule is reported if it beats the default rule on held-out units.
    """
    _print_study("mine", **locals())


@command.command()
def diagnose(
    summarize: Annotated[
        bool | None,
        typer.Option(
            "--summarize/--runs",
            help="Summarise by learner and factor, or list every run. By default a suite is "
            "summarised, except in JSON.",
        ),
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Summarise by this factor. May be repeated.")
    ] = None,
    where: Where = None,
    experiment: Experiment = None,
    db: Db = None,
    format: Format = "table",
    plot: Plot = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Decompose a learner's error.

    It prints noise, bias and variance, whether the representation or a setting is the cause, and what to try.
    """
    summarize = bool(summarize) if as_json else summarize
    _print_study("diagnose", **locals())


@command.command()
def curves(
    measure: Annotated[
        str | None, typer.Option(metavar="EXPRESSION", help="A score or an expression. By default the error.")
    ] = None,
    higher_is_better: Direction = None,
    pool: Annotated[bool, typer.Option(help="Average each problem's replicates into one curve.")] = True,
    points: Annotated[bool, typer.Option("--points", help="Show each training size.")] = False,
    rows: Annotated[
        int | None,
        typer.Option(
            metavar="N", parser=parse_integer, help="Predict the error here. By default at 4 times the rows."
        ),
    ] = None,
    example_cost: Annotated[
        float | None, typer.Option(metavar="COST", help="The cost of a training row.")
    ] = None,
    error_cost: Annotated[
        float | None, typer.Option(metavar="COST", help="The cost of a wrong prediction.")
    ] = None,
    cpu_cost: Annotated[
        float | None, typer.Option(metavar="COST", help="The cost of a second of training.")
    ] = None,
    cases: Annotated[
        int, typer.Option(metavar="N", help="The number of predictions that the model will make.")
    ] = 10_000,
    where: Where = None,
    experiment: Experiment = None,
    db: Db = None,
    format: Format = "table",
    plot: Plot = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Fit learning curves.

    It prints their plateaus, where they cross, and the training size with the lowest cost.
    """
    _print_study("curves", **locals())


@command.command()
def profile(
    store: Annotated[bool, typer.Option(help="Store each setup's values, for mine and regress.")] = True,
    where: Where = None,
    experiment: Experiment = None,
    db: Db = None,
    format: Format = "table",
    plot: Plot = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Measure each learner's robustness.

    It reads the runs of specs/profile.xml, which `datagen examples` writes.
    """
    _print_study("profile", **locals())
