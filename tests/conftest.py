from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, Phase, settings

from datagen.cli.app import run_command
from datagen.plugins import isolate_plugins

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    # Shrinking a spec recalibrates it hundreds of times.
    phases=[Phase.explicit, Phase.generate],
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def restore_plugins():
    with isolate_plugins():
        yield


@pytest.fixture(scope="session")
def shared():
    """The directory of published specs and public data beside the checkout."""
    directory = Path(__file__).parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("needs the public data in ../shared")
    return directory


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """A function that runs a command in-process in an empty directory. It returns `status`, `out`, `err`."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        status = run_command([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return invoke


GRID = """<suite name="grid" replicates="2">
  <param name="n" values="50;200"/>
  <param name="sd" values="1;2"/>
  <dataset rows="${n}">
    <attgen attname="x" count="2" type="normal" stddev="${sd}"/>
    <attgen attname="c" type="fixedprob" values="a;b" probabilities=".7;.3"/>
  </dataset>
</suite>"""


@pytest.fixture
def grid(cli):
    """The path of a suite of 8 datasets, in the working directory."""
    path = Path("grid.xml")
    path.write_text(GRID)
    return path


@pytest.fixture
def contents():
    return lambda directory: {path.name: path.read_bytes() for path in Path(directory).iterdir()}
