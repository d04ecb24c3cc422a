"""The Typer application, built from the modules in `commands`."""

import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import datagen
from datagen import __version__
from datagen.errors import DatagenError


def _load_plugins(paths: list[str] | None) -> None:
    for path in paths or ():
        datagen.load_plugin(path)


def _declare_shared_options(
    plugin: Annotated[
        list[str] | None,
        typer.Option(
            "--plugin",
            metavar="FILE.py",
            expose_value=False,
            callback=_load_plugins,
            help="Run this file, which registers plugins. Repeatable.",
        ),
    ] = None,
) -> None:
    """Declare the options that every command takes."""


class _Command(TyperCommand):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        shared = typer.Typer(add_completion=False)
        shared.command()(_declare_shared_options)
        self.params.extend(typer.main.get_command(shared).params)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """List arguments by their metavar alone, because Typer appends their Python type."""
        sections: dict[str, list[tuple[str | None, str]]] = {"argument": [], "option": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                label = parameter.metavar if parameter.param_type_name == "argument" else record[0]
                sections[parameter.param_type_name].append((label, record[1]))
        for kind, records in sections.items():
            if records:
                with formatter.section(f"{kind.title()}s"):
                    formatter.write_dl(records)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"datagen {__version__}")
        raise typer.Exit


def _handle_global_options(
    version: Annotated[
        bool, typer.Option("--version", is_eager=True, callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Synthetic datasets with known ground truth, from a short XML spec.

    To start: datagen examples && datagen build specs/first.xml
    """


def create_application(arguments: Sequence[str] = ()) -> typer.Typer:
    """Return an application with only the command that `arguments` name, or else with all commands.

    Each module's `command` is a function or a `typer.Typer` group.
    """
    names = sorted(path.stem for path in (Path(__file__).parent / "commands").glob("[a-z]*.py"))
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_handle_global_options)
    for name in [arguments[0]] if arguments and arguments[0] in names else names:
        command = import_module(f"datagen.cli.commands.{name}").command
        if isinstance(command, typer.Typer):
            for subcommand in command.registered_commands:
                subcommand.cls = _Command
            app.add_typer(command, name=name)
        else:
            app.command(name, cls=_Command)(command)
    return app


def run_command(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    try:
        create_application(arguments)(list(arguments), prog_name="datagen")
    except DatagenError as error:
        print(error, file=sys.stderr)
        return error.exit_status
    except SystemExit as exit_request:
        return int(exit_request.code or 0)
    return 0
