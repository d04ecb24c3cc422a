import datagen
from datagen.cli.options import Force, Seed, Settings, SpecOutput, SpecPath, parse_params


def command(
    spec: SpecPath,
    output: SpecOutput = None,
    seed: Seed = None,
    settings: Settings = None,
    force: Force = False,
) -> None:
    """Write the explicit spec, which builds the same rows."""
    output_path = None if str(output) == "-" else output
    text = datagen.expand(spec, output_path, params=parse_params(settings), seed=seed, force=force)
    print(f"{output_path}\n" if output_path else text, end="")
