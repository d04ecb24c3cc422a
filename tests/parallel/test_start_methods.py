import os
import subprocess
import sys

import pytest

from datagen.parallel.start_methods import PRELOAD_MODULE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the pool forks on Linux only")

# Runs a command, and prints a line to standard error before each fork.
COMMAND_SCRIPT = """
import os
os.register_at_fork(before=lambda: os.write(2, b"forked\\n"))
from datagen.cli import main
main()
"""


def run_python(script, *arguments):
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")}
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True, timeout=120)


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments", ["build grid.xml -o new", "check grid.xml", "verify built", "cover grid.xml --no-reference"]
)
def test_command_forks_its_pool(cli, grid, arguments):
    cli("build", grid, "-o", "built", "--jobs", 1)
    assert run_python(COMMAND_SCRIPT, *arguments.split(), "--jobs", 2).stderr.count("forked\n") == 2


def test_a_thread_prevents_forking():
    script = """
import threading
from datagen.parallel.start_methods import can_fork
print(can_fork())
threading.Thread(target=threading.Event().wait, daemon=True).start()
print(can_fork())
"""
    assert run_python(script).stdout.split() == ["True", "False"]


@pytest.mark.slow
def test_the_fork_server_imports_sklearn_but_not_polars():
    # The fork server ignores an ImportError in this module, which would only make every worker slow.
    script = f"import sys, {PRELOAD_MODULE}; print(*sys.modules.keys() & ['sklearn', 'polars'])"
    assert run_python(script).stdout == "sklearn\n"
