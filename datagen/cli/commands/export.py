import sys
from pathlib import Path
from typing import Annotated

import datagen
from datagen.cli.options import Force, Seed, Settings, SpecPath, create_output_option, parse_params


def command(
    spec: SpecPath,
    output: Annotated[Path, create_output_option("FILE", "NAME.bif, or NAME.xmlbif for XMLBIF.")],
    seed: Seed = None,
    settings: Settings = None,
    force: Force = False,
) -> None:
    """Write an all-nominal spec as a Bayesian network file."""
    if renamed := datagen.export(spec, output, params=parse_params(settings), seed=seed, force=force):
        heading = f"{output}: these were renamed for BIF; a .xmlbif file keeps them:"
        print(heading, *renamed, sep="\n  ", file=sys.stderr)
    print(output)
