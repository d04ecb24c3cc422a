import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import datagen
from datagen.errors import JobError
from datagen.parallel import cluster as clusters

distributed = pytest.importorskip("distributed")

LARGE_SPEC = """<dataset name="big" rows="{rows}">
  <attgen attname="x" count="3" type="normal" decimals="1"/>
  <attgen attname="c" type="fixedprob" values="a;b" exact="true"/>
</dataset>"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Yield an in-process scheduler and four worker processes, of which the tests kill two."""
    worker_directory = tmp_path_factory.mktemp("workers")
    local_cluster = distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address=None, local_directory=str(worker_directory)
    )
    script = (
        f"import sys; sys.path.insert(0, {str(Path(datagen.__file__).parents[1])!r})\n"
        "import asyncio, distributed\n"
        "async def work():\n"
        "    async with distributed.Worker(sys.argv[1], nthreads=1, host='127.0.0.1', name=sys.argv[2],\n"
        "                                  local_directory='.') as worker:\n"
        "        await worker.finished()\n"
        "asyncio.run(work())"
    )
    command = [sys.executable, "-c", script, local_cluster.scheduler_address]
    workers = {
        name: subprocess.Popen([*command, name], cwd=worker_directory, stderr=subprocess.DEVNULL)
        for name in "abcd"
    }
    try:
        with local_cluster, distributed.Client(local_cluster, set_as_default=False) as client:
            client.wait_for_workers(len(workers), timeout=120)
            yield local_cluster, workers
    finally:
        for worker in workers.values():
            worker.kill()
            worker.wait()


@pytest.fixture
def address(cluster):
    return cluster[0].scheduler_address


def kill_busy_worker(cluster, killed, *_):
    local_cluster, workers = cluster
    busy_workers = [
        worker
        for worker in list(local_cluster.scheduler.workers.values())
        if worker.processing or worker.has_what
    ]
    if busy_workers and not killed:
        workers[busy_workers[0].name].kill()
        killed.append(busy_workers[0].name)


@pytest.mark.slow
def test_a_suite_has_the_same_bytes_though_a_worker_is_killed(cluster, address, grid, contents):
    grid.write_text(grid.read_text().replace('replicates="2"', 'replicates="12"'))
    killed = []
    datagen.build(grid, "remote", scheduler=address, progress=partial(kill_busy_worker, cluster, killed))
    assert killed
    assert contents("remote") == contents(datagen.build(grid, "local", jobs=1))


@pytest.mark.slow
def test_a_dataset_has_the_same_bytes_though_a_worker_is_killed(cluster, address, cli, contents):
    spec, killed = LARGE_SPEC.format(rows=900_000), []
    progress = partial(kill_busy_worker, cluster, killed)
    datagen.build(spec, "remote/big.arff", scheduler=address, progress=progress)
    datagen.build(spec, "local/big.arff", jobs=1)
    assert killed
    assert contents("remote") == contents("local")


@pytest.mark.parametrize("name", ["big.parquet", "big.csv.gz"])
def test_other_formats_and_shards(address, cli, contents, name):
    Path("big.xml").write_text(LARGE_SPEC.format(rows=200_000))
    assert (
        cli("build", "big.xml", "--shard", "2/2", "-o", f"remote/{name}", "--scheduler", address).status == 0
    )
    cli("build", "big.xml", "--shard", "2/2", "-o", f"local/{name}")
    assert contents("remote") == contents("local")


@pytest.mark.slow
def test_large_and_failing_datasets_in_a_suite(address, cli, grid, contents):
    options = ("--set", "n=10;700000", "--set", "sd=-1;1", "--format", "parquet")
    result = cli("build", grid, *options, "-o", "remote", "--scheduler", address)
    assert result.status == 1
    assert result.out == "remote: 4 built, 0 up to date, 4 failed\n"
    assert 'grid.xml:5: stddev="-1"' in result.err
    cli("build", grid, *options, "-o", "local", "--jobs", 1)
    assert contents("remote") == contents("local")


def test_a_row_error_is_reported_at_its_source_line(address, cli):
    Path("bad.xml").write_text('<dataset>\n\n\n<attgen type="formula" expr="1 / (row - 7)"/></dataset>')
    result = cli("build", "bad.xml", "--scheduler", address)
    assert result.status == 2
    assert result.err.startswith("bad.xml:4:")


def test_a_worker_with_other_libraries_is_refused(address, cli, monkeypatch):
    local_versions = clusters.get_versions()
    monkeypatch.setattr(clusters, "get_versions", lambda: local_versions | {"numpy": "0.1"})
    with pytest.raises(JobError, match="install the same version"):
        datagen.build(LARGE_SPEC.format(rows=10), "big.arff", scheduler=address)
    assert not list(Path().iterdir())


def test_an_unreachable_scheduler_is_a_usage_error(cli, grid, monkeypatch):
    monkeypatch.setattr(clusters, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as idle_socket:
        idle_socket.bind(("127.0.0.1", 0))
        result = cli("build", grid, "--scheduler", f"tcp://127.0.0.1:{idle_socket.getsockname()[1]}")
    assert result.status == 2
    assert "cannot reach a Dask scheduler" in result.err
