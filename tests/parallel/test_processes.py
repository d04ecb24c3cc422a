import json
import subprocess
import sys

import pytest

SCRIPT = """
import os, sys, threading
from datagen.parallel.processes import map_in_processes
if sys.argv[1] == "spawn":
    threading.Thread(target=threading.Event().wait, daemon=True).start()
def crash_or_return(item):
    return os._exit(1) if item in (3, 150) else item
print(sorted(map_in_processes(crash_or_return, range(200), 200, 2, lambda item: -item, is_expensive=True)))
"""


@pytest.mark.parametrize("start_method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_only_the_item_that_kills_its_process_is_replaced(start_method):
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, start_method], timeout=120)
    assert json.loads(output) == sorted(-item if item in (3, 150) else item for item in range(200))
