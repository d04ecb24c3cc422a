"""The command line. Each module in `commands` parses one command's options and prints its result."""

import gc
import io
import os
import signal
import sys


def main() -> None:
    """Run the command in `sys.argv` and exit with its status, or with 130 after Ctrl-C."""
    is_interrupted = False

    def handle_interrupt(*_: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        raise KeyboardInterrupt

    try:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, handle_interrupt)
        _configure_process()
        # Imported here, so that the SIGINT handler covers the slow imports.
        from datagen.cli.app import run_command

        status = run_command(sys.argv[1:])
    except BaseException:
        # An interrupted import of an extension module raises ImportError or RuntimeError instead.
        if not is_interrupted:
            raise
        status = 128 + signal.SIGINT
    # Otherwise the garbage collector traverses every imported module at exit.
    gc.freeze()
    sys.exit(status)


def _configure_process() -> None:
    from datagen.memory import retain_freed_memory

    # Blocks, files and runs are already parallel. BLAS threads would compete with them, and prevent forking.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    retain_freed_memory()
    # Imports create no garbage, and at the default threshold collections take a tenth of their time.
    gc.set_threshold(10_000)
    # Data and specs are UTF-8 in any locale.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Raise SystemExit, so that partial files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
