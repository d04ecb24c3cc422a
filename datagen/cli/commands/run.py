from pathlib import Path
from typing import Annotated

import typer

from datagen.cli.options import Db, Jobs, Json, Scheduler, Seed, Settings, parse_params
from datagen.cli.terminal import print_json
from datagen.progress import show_progress


def command(
    experiment: Annotated[
        Path | None,
        typer.Argument(
            metavar="EXPERIMENT", help="An experiment spec. Without one, execute the queued runs."
        ),
    ] = None,
    seed: Seed = None,
    settings: Settings = None,
    retry: Annotated[
        bool, typer.Option("--retry", help="Repeat failed, crashed and timed-out runs.")
    ] = False,
    queue: Annotated[bool, typer.Option("--queue", help="Only queue the runs.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Execute queued runs until interrupted.")] = False,
    db: Db = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Run an experiment, and store every setting and measurement. Finished runs are never repeated."""
    from datagen.parallel.start_methods import start_fork_server

    start_fork_server()

    from datagen.experiments.runner.running import run_experiment

    summary = run_experiment(
        experiment,
        db,
        params=parse_params(settings),
        seed=seed,
        jobs=jobs,
        scheduler=scheduler,
        retry=retry,
        queue=queue,
        watch=watch,
        open_progress=show_progress,
        log=lambda line: None if as_json else print(line, flush=True),
    )
    if as_json:
        print_json(summary.to_dict())
    else:
        print(summary)
    summary.raise_on_errors()
