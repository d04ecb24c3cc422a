from pathlib import Path
from typing import Annotated

import datagen
from datagen.cli.options import Force, create_output_option


def command(
    output: Annotated[
        Path | None, create_output_option("FILE.xsd", "The output file. By default, standard output.")
    ] = None,
    force: Force = False,
) -> None:
    """Write the XSD of specs, with the types of the plugins."""
    output_path = None if str(output) == "-" else output
    text = datagen.schema(output_path, force=force)
    print(f"{output_path}\n" if output_path else text, end="")
