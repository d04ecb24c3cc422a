import sys

from datagen.cli.options import (
    DataPath,
    Decimal,
    Encoding,
    Force,
    Header,
    Ignore,
    Keep,
    Nominal,
    NoTarget,
    SpecOutput,
    Target,
    Task,
    parse_target,
)


def command(
    data: DataPath,
    output: SpecOutput = None,
    target: Target = None,
    no_target: NoTarget = False,
    task: Task = None,
    nominal: Nominal = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    ignore: Ignore = None,
    keep: Keep = None,
    header: Header = None,
    force: Force = False,
) -> None:
    """Write a spec that imitates a real dataset.

    It copies no rows, but is no privacy guarantee.
    """
    from datagen.fitting import NOTICE, fit_dataset
    from datagen.formats.reading import ReadOptions

    output_path = None if str(output) == "-" else output
    options = ReadOptions(
        parse_target(target, no_target),
        task,
        nominal or (),
        decimal,
        encoding,
        ignore or (),
        keep or (),
        header,
    )
    result = fit_dataset(data, output_path, options, force)
    print(f"{data}: {result.problem.format_summary()}", file=sys.stderr)
    print(f"{output_path}\n" if output_path else result.text, end="")
    if output_path:
        print(NOTICE, file=sys.stderr)
