"""The progress bar of the entry points. Library functions take a `progress` callback instead."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial


@contextmanager
def show_progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback of (completed, total) that draws a bar on standard error, if that is a terminal.

    The bar starts at the first call, because its thread prevents forking (see `parallel.start_methods`).
    """
    with ExitStack() as stack:

        @cache
        def start_bar() -> Callable[..., None]:
            from rich.console import Console
            from rich.markup import escape
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            return partial(bar.update, stack.enter_context(bar).add_task(escape(description)))

        def update(completed: int, total: int) -> None:
            if sys.stderr.isatty():
                start_bar()(completed=completed, total=total)

        yield update
