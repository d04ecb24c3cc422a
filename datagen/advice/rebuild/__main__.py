from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from datagen.advice.candidates import MEASURES
from datagen.advice.rebuild.cache import load_or_compute
from datagen.advice.rebuild.sources import iter_generated_sources, list_real_sources
from datagen.advice.rebuild.stages import STAGES, get_stage_names
from datagen.advice.rebuild.tables import write_tables
from datagen.advice.shipped import TABLES_DIRECTORY
from datagen.errors import DatagenError
from datagen.experiments.evaluation.fitting import limit_to_one_thread
from datagen.progress import show_progress


def rebuild_tables(
    data: Annotated[Path, typer.Argument(help="Has natural/ and regression/, each with a SOURCES.tsv.")],
    work: Annotated[Path, typer.Option(help="The cache of measurements.")] = Path("generated/knowledge"),
    output: Annotated[Path, typer.Option("-o", help="The output directory.")] = TABLES_DIRECTORY,
) -> None:
    """Measure the real and generated datasets, and write the tables that `datagen recommend` reads."""
    for task in MEASURES:
        sources, measurements = [*list_real_sources(data, task), *iter_generated_sources(task)], []
        with limit_to_one_thread(), show_progress(task) as advance:
            for source in sources:
                stages = {
                    stage: load_or_compute(
                        work, f"{task}/{stage}", source.name, partial(STAGES[stage], source)
                    )
                    for stage in get_stage_names(source)
                }
                measurements.append((source, stages))
                advance(len(measurements), len(sources))
        write_tables(output / task, measurements)


if __name__ == "__main__":
    try:
        typer.run(rebuild_tables)
    except DatagenError as error:
        raise SystemExit(str(error)) from None
