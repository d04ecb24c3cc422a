from pathlib import Path
from typing import Annotated

import datagen
from datagen.cli.options import Force, create_output_option


def command(
    output: Annotated[Path, create_output_option("DIRECTORY", "The output directory.")] = Path("specs"),
    force: Force = False,
) -> None:
    """Copy the example specs into a directory."""
    print(datagen.examples(output, force=force))
