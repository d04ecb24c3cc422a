"""Capture of what a learner prints, so that it is stored with its run instead of reaching the terminal."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace

from datagen.runs import Outcome

MAX_OUTPUT_BYTES = 2000


@dataclass
class CapturedOutput:
    text: str = ""
    """The last `MAX_OUTPUT_BYTES` of the output. It is set when the capture ends."""

    def add_to(self, outcome: Outcome) -> Outcome:
        """Return `outcome` with the text, if there is any, as `details["output"]`."""
        return replace(outcome, details={**outcome.details, "output": self.text}) if self.text else outcome


@contextmanager
def capture_output() -> Iterator[CapturedOutput]:
    """Redirect standard output and standard error, those of native code and of the JVM included.

    Outside the main thread it does nothing, since overlapping redirections would be restored out of order.
    """
    captured = CapturedOutput()
    if threading.current_thread() is not threading.main_thread():
        yield captured
        return
    with tempfile.TemporaryFile(buffering=0) as file:
        with ExitStack() as stack:
            for descriptor in (1, 2):
                saved_descriptor = os.dup(descriptor)
                stack.callback(os.close, saved_descriptor)
                stack.callback(os.dup2, saved_descriptor, descriptor)
                os.dup2(file.fileno(), descriptor)
            # Never closed: a logging handler that is created during the capture keeps its stream.
            stream = open(2, "w", 1, "utf-8", "replace", closefd=False)  # noqa: SIM115
            stack.callback(stream.flush)
            with redirect_stdout(stream), redirect_stderr(stream):
                yield captured
        file.seek(max(file.seek(0, os.SEEK_END) - MAX_OUTPUT_BYTES, 0))
        # PostgreSQL rejects NUL in text.
        captured.text = file.read().decode(errors="replace").replace("\0", "").strip()
