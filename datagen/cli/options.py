"""The options that several commands share."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from datagen.errors import DatagenError


def create_output_option(metavar: str, help_text: str) -> Any:
    return typer.Option("--output", "-o", metavar=metavar, help=help_text)


def create_db_option(help_text: str) -> Any:
    return typer.Option("--db", metavar="PATH|URL", help=help_text)


def parse_integer(text: str) -> int:
    """Parse an integer, which may be in scientific notation, such as 1e6."""
    with suppress(ValueError):
        if float(text).is_integer():
            return int(text) if text.isdecimal() else int(float(text))
    raise typer.BadParameter(f"'{text}' is not an integer")


def parse_params(settings: list[str] | None) -> dict[str, str]:
    from datagen.spec.templating import parse_settings

    return parse_settings(settings or ())


def parse_target(target: str | None, no_target: bool) -> str | Literal[False] | None:
    if no_target and target is not None:
        raise DatagenError("--target and --no-target are mutually exclusive; pass one")
    return False if no_target else target


Force = Annotated[
    bool,
    typer.Option(
        "--force", help="Overwrite even an input, a database, or a file that datagen did not write."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", "-j", metavar="N", help="Cores to use. The result is the same for any."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use the workers of this Dask scheduler.")
]
Shard = Annotated[
    str | None,
    typer.Option(
        metavar="I/N", help="Only shard I of N, from 1: of a suite's datasets, or of a dataset's rows."
    ),
]

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="The XML spec.")]
SpecOutput = Annotated[
    Path | None, create_output_option("SPEC", "The file to write. By default it is printed.")
]
Seed = Annotated[int | None, typer.Option(metavar="S", help="Override the spec's seed.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Override a parameter. May be repeated."),
]
Against = Annotated[
    Path | None,
    typer.Option(metavar="DIRECTORY", help="The datasets to compare with. By default, 72 real ones."),
]

DataPath = Annotated[Path, typer.Argument(metavar="DATA", help="An ARFF, CSV or Parquet file.")]
Target = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The target. By default the declared one, else class, label or target, else the last column.",
    ),
]
NoTarget = Annotated[bool, typer.Option("--no-target", help="The data is unlabelled.")]
Task = Annotated[
    str | None,
    typer.Option(metavar="classification|regression", help="The task for a numeric target."),
]
Nominal = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="A column to read as nominal. May be repeated.")
]
Decimal = Annotated[str | None, typer.Option(metavar=".|,", help="A CSV file's decimal mark.")]
Encoding = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="A CSV or ARFF file's text encoding, such as cp1252. By default UTF-8."
    ),
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header", help="Whether a CSV file's first row is a header.", show_default=False
    ),
]
Ignore = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="A column to exclude from the inputs. May be repeated."),
]
Keep = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="An input, even if it is detected as an identifier. May be repeated."),
]

Db = Annotated[
    str | None,
    create_db_option(
        "A SQLite file or a PostgreSQL URL. By default $DATAGEN_DB, else generated/experiments.db."
    ),
]
Experiment = Annotated[str | None, typer.Option(metavar="NAME", help="Only the runs of this experiment.")]
Where = Annotated[
    str | None,
    typer.Option(metavar="CONDITION", help="Only the runs that match: \"flip > 0 and kind == 'tree'\"."),
]
Measure = Annotated[
    str | None,
    typer.Option(
        metavar="EXPRESSION", help="A score, a measure or an expression of them. By default accuracy, or r2."
    ),
]
