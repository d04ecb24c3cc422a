import subprocess
import sys

import pytest

# Sends SIGINT to its own process while `module` is imported; extension modules convert it to ImportError.
SCRIPT = """
import signal, sys

class InterruptingFinder:
    def find_spec(self, name, *_):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise {error}

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, InterruptingFinder())
sys.argv = ["datagen", "build", "--help"]
from datagen.cli import main
main()
"""


@pytest.mark.parametrize("error", ["KeyboardInterrupt", "ImportError"])
@pytest.mark.parametrize("module", ["typer", "datagen.cli.commands.build"])
def test_ctrl_c_during_startup_exits_with_130_and_no_traceback(module, error):
    script = SCRIPT.format(module=module, error=error)
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 130
    assert result.stderr == ""
