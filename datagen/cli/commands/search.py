import time
from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from datagen.cli.options import (
    DataPath,
    Decimal,
    Encoding,
    Header,
    Ignore,
    Json,
    Keep,
    Nominal,
    Target,
    Task,
    create_db_option,
)
from datagen.cli.terminal import print_json, print_table
from datagen.progress import show_progress

if TYPE_CHECKING:
    from datagen.advice.searching.result import SearchResult

_MAX_PRINTED_TRIALS = 5


def command(
    data: DataPath,
    budget: Annotated[float, typer.Option(metavar="SECONDS", help="The total time limit.")] = 60,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="bayesian (the default), hyperband, random, grid, or evolutionary (with --need).",
        ),
    ] = None,
    need: Annotated[
        str | None,
        typer.Option(metavar="NAME=WEIGHT,...", help="Weigh accuracy, time, size and interpretability."),
    ] = None,
    ensemble: Annotated[bool, typer.Option("--ensemble", help="Combine the best trials.")] = False,
    cold: Annotated[bool, typer.Option("--cold", help="Do not start from the recommendations.")] = False,
    holdout: Annotated[
        float, typer.Option(metavar="SHARE", help="The fraction of rows reserved for the final score.")
    ] = 0.25,
    seed: Annotated[
        int, typer.Option(metavar="S", help="Fixes the splits, the learners and the sampler.")
    ] = 0,
    db: Annotated[
        str | None,
        create_db_option("Store the trials here, and start from its runs too."),
    ] = None,
    target: Target = None,
    task: Task = None,
    nominal: Nominal = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    header: Header = None,
    ignore: Ignore = None,
    keep: Keep = None,
    as_json: Json = False,
) -> None:
    """Search for a preprocessing step, a learner and parameters. Ctrl-C keeps the best so far."""
    start_time = time.monotonic()
    from datagen.parallel.start_methods import start_fork_server

    start_fork_server()

    from datagen.advice.searching.running import search

    with show_progress("Searching") as progress:
        result = search(
            data,
            target,
            budget=budget,
            method=method,
            need=need,
            ensemble=ensemble,
            cold=cold,
            holdout=holdout,
            seed=seed,
            db=db,
            task=task,
            nominal=nominal or (),
            decimal=decimal,
            encoding=encoding,
            header=header,
            ignore=ignore or (),
            keep=keep or (),
            progress=progress,
            started=start_time,
        )
    if as_json:
        print_json(result.to_dict())
    else:
        _print_result(result)


def _print_result(result: "SearchResult") -> None:
    states = ", ".join(
        f"{count} {state}" for state, count in Counter(trial.state for trial in result.trials).items()
    )
    print(f"{result.dataset}: {result.problem.format_summary()}")
    prefix = "Interrupted after" if result.interrupted else "Searched for"
    print(f"{prefix} {result.seconds:.1f} s. Trials: {states}.")
    for note in result.notes:
        print(note)
    print()
    scored_trials = sorted(
        (trial for trial in result.trials if trial.objective is not None),
        key=lambda trial: -(trial.objective or 0),
    )
    print_table(
        (f"{result.measure} on the folds", "objective", "trial"),
        [
            (f"{trial.score:.4f}", f"{trial.objective:.4f}", trial.candidate)
            for trial in scored_trials[:_MAX_PRINTED_TRIALS]
        ],
    )
    is_ensemble = len(result.members) > 1
    print(
        "\nBest:",
        " + ".join(
            f"{votes} x " * is_ensemble + str(candidate) for candidate, votes in result.members.items()
        ),
    )
    print(
        f"{result.measure} on {result.holdout_rows:,} rows that the search never saw: {result.score:.4f} "
        f"(95% interval {result.low:.4f} to {result.high:.4f})\n"
    )
    print(result.code, end="")
