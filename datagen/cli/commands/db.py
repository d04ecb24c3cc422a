from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import datagen
from datagen.cli.options import Db, Experiment, Force, Jobs, Json, create_output_option
from datagen.cli.terminal import print_json, print_table
from datagen.errors import DatagenError, format_list

command = typer.Typer(
    help="Query the experiment database, and import or export results.", no_args_is_help=True
)


@command.command()
def status(db: Db = None, as_json: Json = False) -> None:
    """Count each experiment's runs by their status, and those that did not converge."""
    with datagen.open_database(db) as database:
        rows = database.get_status()
    if as_json:
        print_json(rows)
    elif rows:
        print_table(list(rows[0]), [list(row.values()) for row in rows])
    else:
        print("no experiments yet")


@command.command()
def tables(db: Db = None, as_json: Json = False) -> None:
    """List the views and tables, with their columns."""
    columns_by_table = datagen.db.tables(db)
    if as_json:
        print_json(columns_by_table)
    else:
        print_table(
            ("table", "columns"), [(name, ", ".join(columns)) for name, columns in columns_by_table.items()]
        )


@command.command()
def query(
    sql: Annotated[str, typer.Argument(metavar="SQL", help="One SELECT statement. Start from `results`.")],
    experiment: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Restrict the views of current runs to this experiment."),
    ] = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Run a read-only SQL query."""
    with datagen.open_database(db) as database:
        names, rows = database.query_json_rows(sql, experiment)
    if as_json:
        print_json([dict(zip(names, row, strict=True)) for row in rows])
    else:
        print_table(names, rows)


@command.command()
def describe(
    group: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A meta-feature group, such as concept, or all. May be repeated."),
    ] = None,
    experiment: Experiment = None,
    jobs: Jobs = None,
    db: Db = None,
) -> None:
    """Add meta-feature groups to the stored datasets.

    It also replaces a truth that an older version stored by that of the written data.
    """
    update = datagen.db.describe(group or (), db, experiment=experiment, jobs=jobs)
    print(f"{update.updated_count} datasets described")
    if update.errors:
        reasons = format_list((f"{name} ({error})" for name, error in update.errors.items()), 5)
        raise DatagenError(f"could not describe {reasons}")


@command.command()
def export(
    output: Annotated[
        Path, create_output_option("PATH", "A file, whose extension sets the format; for ASlib, a directory.")
    ],
    format: Annotated[
        str | None, typer.Option(metavar="csv|parquet|arff|aslib", help="By default the file's extension.")
    ] = None,
    measure: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="ASlib's performance measure. By default the scenario's, or accuracy."
        ),
    ] = None,
    experiment: Experiment = None,
    force: Force = False,
    db: Db = None,
) -> None:
    """Write the results as a table or an ASlib scenario.

    A table has a row per run, with its settings and its dataset's parameters and meta-features.
    """
    print(datagen.db.export(output, db, format=format, measure=measure, experiment=experiment, force=force))


@command.command("import")
def import_(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="An ASlib scenario's directory, or another database.")
    ],
    db: Db = None,
) -> None:
    """Add the runs of an ASlib scenario or another database."""
    print(f"{datagen.db.import_(source, db)} runs added")


@command.command()
def serve(
    host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS", help="The address to bind. Anyone who can reach it can read all data."
        ),
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", help="The port; 0 selects a free one.")] = 8001,
    db: Db = None,
) -> None:
    """Serve the database read-only, for a browser."""
    datagen.db.serve(db, host=host, port=port, announce=partial(print, flush=True))
