import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import datagen

distributed = pytest.importorskip("distributed")


@pytest.mark.slow
def test_a_killed_worker_and_a_crashing_learner_affect_no_other_run(failing_experiment, tmp_path, wait_until):
    path = failing_experiment("once;die")
    with (
        distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster,
        ThreadPoolExecutor(1) as thread,
    ):

        def start_worker():
            command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
            options = ["--host", "127.0.0.1", "--nthreads", "1", "--no-dashboard"]
            return subprocess.Popen([*command, *options], stderr=subprocess.DEVNULL, start_new_session=True)

        workers = [start_worker()]
        try:
            future = thread.submit(
                datagen.run, path, tmp_path / "dask.db", scheduler=cluster.scheduler_address
            )
            wait_until(lambda: future.done() or (tmp_path / "pid").exists())
            os.killpg(workers[0].pid, signal.SIGKILL)
            workers.pop().wait()
            workers.append(start_worker())
            results = future.result(60)
        finally:
            for process in workers:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
    assert list(results.status) == ["done", "done", "crashed", "done"]
    assert results.accuracy.equals(datagen.run(path, tmp_path / "local.db").accuracy)
