"""Errors that the user can fix. Each has a source location, a cause and a fix."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from numbers import Integral

_MAX_DIAGNOSTICS_PER_LINE = 20
_COMMAND_BY_ROOT_TAG = {"dataset": "build", "suite": "build", "experiment": "run"}


@dataclass(frozen=True, order=True)
class SourceLocation:
    """A file and a 1-based line number. Line 0 means the entire file."""

    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True)
class Diagnostic:
    """One error message, with its source location if it has one."""

    message: str
    location: SourceLocation | None = None

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message


class DatagenError(ValueError):
    """An invalid spec, file or option. The command line prints it and exits with `exit_status`."""

    exit_status = 2

    def __init__(self, message: str, location: SourceLocation | None = None) -> None:
        super().__init__(message, location)
        self.diagnostics: tuple[Diagnostic, ...] = (Diagnostic(message, location),)

    def __str__(self) -> str:
        lines: list[str] = []
        for location, group in groupby(self.diagnostics, key=lambda diagnostic: diagnostic.location):
            diagnostics = list(group)
            visible = diagnostics[:_MAX_DIAGNOSTICS_PER_LINE] if location and location.line else diagnostics
            lines += map(str, visible)
            lines += (
                [f"{location}: and {len(diagnostics) - len(visible):,} more here"]
                if len(visible) < len(diagnostics)
                else []
            )
        return "\n".join(lines)


class JobError(DatagenError):
    """The input was valid, but a check or a job failed."""

    exit_status = 1


class RootError(DatagenError):
    """The spec's root element, whose tag is `root`, is not the expected one."""

    def __init__(self, message: str, location: SourceLocation | None = None, root: str = "") -> None:
        super().__init__(message, location)
        self.root = root
        if command := _COMMAND_BY_ROOT_TAG.get(root):
            self.diagnostics = (Diagnostic(f"{message}. This spec is for `datagen {command}`", location),)


class Diagnostics:
    """Collects diagnostics, so that they are reported together."""

    def __init__(self) -> None:
        self.entries: dict[Diagnostic, None] = {}

    def add(self, message: str, location: SourceLocation | None = None) -> None:
        self.entries[Diagnostic(message, location)] = None

    @contextmanager
    def collect(self, location: SourceLocation | None = None) -> Iterator[None]:
        """Record and suppress a `DatagenError`. `location` is the default for its diagnostics."""
        try:
            yield
        except DatagenError as error:
            for diagnostic in error.diagnostics:
                self.add(diagnostic.message, diagnostic.location or location)

    def raise_if_any(self) -> None:
        if self.entries:
            ordered = sorted(self.entries, key=lambda diagnostic: diagnostic.location or SourceLocation(""))
            error = DatagenError(ordered[0].message, ordered[0].location)
            error.diagnostics = tuple(ordered)
            raise error


@contextmanager
def add_location(location: SourceLocation, prefix: str = "") -> Iterator[None]:
    """Add `location` and `prefix` to the diagnostics raised in the block that have no location."""
    try:
        yield
    except DatagenError as error:
        error.diagnostics = tuple(
            diagnostic if diagnostic.location else Diagnostic(prefix + diagnostic.message, location)
            for diagnostic in error.diagnostics
        )
        raise


def format_install_hint(message: str, requirement: str) -> str:
    """Return an installation hint for `requirement`.

    It names the library, because an installer may resolve `datagen[extra]` against PyPI.
    """
    return f'{message}; install it with: pip install "{requirement}"'


def truncate_text(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def format_list(items: Iterable[str], max_count: int = 12) -> str:
    """Return at most `max_count` items separated by commas, and the number of the others."""
    names = [truncate_text(item) for item in items]
    return ", ".join(names[:max_count]) + (
        f" and {len(names) - max_count} more" if len(names) > max_count else ""
    )


def format_suggestion(word: str, choices: Iterable[str]) -> str:
    """Return the closest of `choices` to the unknown `word` as a hint, or else a list of them."""
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in choices}
    if not by_lower_case:
        return "there are none to choose from"
    matches = get_close_matches(truncate_text(word).lower(), list(by_lower_case)[:2000], n=1, cutoff=0.65)
    if matches:
        return f"did you mean '{by_lower_case[matches[0]]}'?"
    return f"use one of {format_list(by_lower_case.values(), 24)}"


def check_integer_option(name: str, value: object, minimum: int = 0) -> int:
    """Return the option `name` as an int, or raise if it is not an integer of at least `minimum`."""
    if not isinstance(value, Integral) and not (isinstance(value, float) and value.is_integer()):
        raise DatagenError(f"{name}={value!r} must be a whole number")
    if (number := int(value)) < minimum:
        raise DatagenError(f"{name}={value!r} must be {minimum} or more")
    return number
