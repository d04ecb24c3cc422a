"""`datagen.db`: the subcommands of `datagen db`. Each opens and closes the database `db`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import datagen

if TYPE_CHECKING:
    import pandas as pd

    from datagen.expdb.address import DatabaseLocation
    from datagen.experiments.runner.describing import DescriptionUpdate


def status(db: "DatabaseLocation | None" = None) -> "pd.DataFrame":
    """Count each experiment's runs by status.

    Parameters
    ----------
    db : path or URL, optional
        A SQLite file or a PostgreSQL URL. By default `$DATAGEN_DB`, else `generated/experiments.db`.

    Returns
    -------
    DataFrame
        One row per experiment, and one column per status.

    Examples
    --------
    >>> counts = datagen.db.status()
    """
    import pandas as pd

    with datagen.open_database(db) as database:
        return pd.DataFrame(database.get_status())


def tables(db: "DatabaseLocation | None" = None) -> dict[str, list[str]]:
    """List the views and tables of the database.

    Parameters
    ----------
    db : path or URL, optional
        The database, as for `status`.

    Returns
    -------
    dict
        The column names of each view and table.

    Examples
    --------
    >>> columns = datagen.db.tables()["results"]
    """
    from datagen.expdb import schema

    with datagen.open_database(db) as database:
        names = [*schema.VIEWS, *schema.metadata.tables]
        return {name: database.query_json_rows(f"SELECT * FROM {name} LIMIT 0")[0] for name in names}


def query(sql: str, db: "DatabaseLocation | None" = None, *, experiment: str | None = None) -> "pd.DataFrame":
    """Run a read-only SQL query.

    Parameters
    ----------
    sql : str
        One SELECT statement.
    db : path or URL, optional
        The database, as for `status`.
    experiment : str, optional
        Restrict the views of current runs to this experiment.

    Returns
    -------
    DataFrame
        The selected rows.

    Examples
    --------
    >>> frame = datagen.db.query("SELECT algorithm, avg(accuracy) FROM results GROUP BY algorithm")
    """
    with datagen.open_database(db) as database:
        return database.query(sql, experiment)


def describe(
    groups: str | Sequence[str] = (),
    db: "DatabaseLocation | None" = None,
    *,
    experiment: str | None = None,
    jobs: int | None = None,
) -> "DescriptionUpdate":
    """Add meta-feature groups to the stored datasets, and replace a format 1 truth by the written one.

    Parameters
    ----------
    groups : str or sequence of str, optional
        Groups such as `concept` and `complexity`, or `all`. Values that are stored are not computed again.
    db : path or URL, optional
        The database, as for `status`.
    experiment : str, optional
        Describe only the datasets of this experiment.
    jobs : int, optional
        The number of worker processes; by default, one per core.

    Returns
    -------
    DescriptionUpdate
        `updated_count`, and in `errors` the reason for each dataset that could not be described.

    Examples
    --------
    >>> update = datagen.db.describe("concept")  # doctest: +SKIP
    """
    from datagen.experiments.runner.describing import update_descriptions

    with datagen.open_database(db) as database:
        keys = None
        if experiment is not None:
            sql = 'SELECT "key" FROM datasets WHERE id IN (SELECT dataset_id FROM results)'
            keys = [key for (key,) in database.query_json_rows(sql, experiment)[1]]
        return update_descriptions(database, groups, keys, jobs)


def export(
    output: "DatabaseLocation",
    db: "DatabaseLocation | None" = None,
    *,
    format: str | None = None,
    measure: str | None = None,
    experiment: str | None = None,
    force: bool = False,
) -> Path:
    """Write the results as a table with one row per run, or as an ASlib scenario.

    Parameters
    ----------
    output : path
        The output file, or the scenario's directory.
    db : path or URL, optional
        The database, as for `status`.
    format : {"csv", "parquet", "arff", "aslib"}, optional
        By default the extension of `output`.
    measure : str, optional
        The scenario's performance measure. By default that of an imported scenario, else accuracy.
    experiment : str, optional
        Export only the runs of this experiment.
    force : bool
        Overwrite an experiment's input, a database, or a modified scenario file.

    Returns
    -------
    Path
        The path of `output`.

    Examples
    --------
    >>> path = datagen.db.export("results.csv")
    """
    with datagen.open_database(db) as database:
        database.export(output, format, measure, experiment, force)
    return Path(output)


def import_(source: "DatabaseLocation", db: "DatabaseLocation | None" = None) -> int:
    """Add the finished runs of an ASlib scenario or of another database.

    Parameters
    ----------
    source : path or URL
        The scenario's directory, or the other database.
    db : path or URL, optional
        The destination, as for `status`. It is created if necessary.

    Returns
    -------
    int
        The number of runs added.

    Examples
    --------
    >>> run_count = datagen.db.import_("generated/experiments.db", "merged.db")
    """
    with datagen.open_database(db, create=True) as database:
        return database.import_from(source)


def serve(
    db: "DatabaseLocation | None" = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8001,
    announce: Callable[[str], object] = print,
) -> None:
    """Serve the database read-only over HTTP, until interrupted. This needs the extra `serve`.

    Parameters
    ----------
    db : path or URL, optional
        The database, as for `status`.
    host : str
        The address to bind. Anyone who can reach it can read all data.
    port : int
        The port; 0 selects a free one.
    announce : callable
        Called with the server's address once it is listening.

    Examples
    --------
    >>> datagen.db.serve(port=8080)  # doctest: +SKIP
    """
    from datagen.expdb import server

    server.serve(db, host, port, announce)
