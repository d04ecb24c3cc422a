from pathlib import Path
from typing import Annotated

import typer

from datagen.cli.options import Jobs, Json, Seed, Settings, parse_params
from datagen.cli.terminal import print_json
from datagen.errors import Diagnostics


def command(
    specs: Annotated[list[Path], typer.Argument(metavar="SPEC", help="Datasets, suites or experiments.")],
    seed: Seed = None,
    settings: Settings = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Validate specs, and summarise them without writing anything.

    It prints a dataset's attributes and truth, a suite's design and size, or an experiment's runs.
    """
    from datagen.api.checking import SuiteCheck, inspect_spec
    from datagen.cli.check_summary import print_check

    diagnostics, valid_results = Diagnostics(), {}
    for index, path in enumerate(specs):
        with diagnostics.collect():
            result = inspect_spec(path, parse_params(settings), seed, jobs)
            if not as_json:
                print(end="\n" * bool(index))
                print_check(path, result)
            if isinstance(result, SuiteCheck):
                result.survey.raise_if_invalid()
            valid_results[str(path)] = result
    if as_json and valid_results:
        print_json({name: result.to_dict() for name, result in valid_results.items()})
    diagnostics.raise_if_any()
