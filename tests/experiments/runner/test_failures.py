import os
import signal
import subprocess
import sys

import pytest

import datagen


def has_exited(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return "Z" in subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout


@pytest.mark.slow
def test_each_failure_is_recorded_and_other_runs_continue(cli, failing_experiment):
    path = failing_experiment("raise;quit;die;hang;fine", 'timeout="1"')
    result = cli("run", path, "--jobs", 1)
    assert result.status == 1
    assert (
        result.out.splitlines()[-1]
        == "7 runs in generated/experiments.db: 3 done, 2 failed, 1 timeout, 1 crashed; 7 were run now"
    )
    assert "Faulty on mixed: failed: ValueError: fit failed" in result.err
    with datagen.open_database() as database:
        results = database.results()
    assert list(results.status) == ["done", "failed", "failed", "crashed", "timeout", "done", "done"]
    assert "signal 9" in results.error[3]
    assert results.accuracy[0] == results.accuracy[5]
    assert cli("run", path).out.endswith("0 were run now\n")
    assert "; 1 were run now\n" in cli("run", failing_experiment("raise;fine"), "--retry").out


@pytest.mark.slow
@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_resumes_to_the_scores_of_an_uninterrupted_one(
    cli, failing_experiment, tmp_path, signal_number, wait_until
):
    path = failing_experiment("once")
    with subprocess.Popen([sys.executable, "-m", "datagen", "run", path, "--jobs", "1"]) as process:
        try:
            wait_until((tmp_path / "pid").exists)
            with datagen.open_database() as database:
                wait_until(lambda: database.get_status()[0]["done"] == 1)
                assert database.get_status()[0]["running"] > 0
                first_start_time = database.results().started[0]
        finally:
            process.send_signal(signal_number)
    assert "running" not in cli("db", "query", "select status from results").out
    resumed, uninterrupted = datagen.run(path), datagen.run(path, "unbroken.db")
    assert list(resumed.status) == ["done"] * 3
    assert list(resumed.accuracy) == list(uninterrupted.accuracy)
    assert resumed.started[0] == first_start_time
    wait_until(lambda: has_exited(int((tmp_path / "pid").read_text())))
    assert not list(tmp_path.glob("generated/*runner*"))


@pytest.mark.slow
def test_watch_executes_later_runs_in_priority_order(cli, experiment, wait_until):
    with subprocess.Popen([sys.executable, "-m", "datagen", "run", "--watch", "--jobs", "1"]) as process:
        try:
            for name, priority in (("stump", 0), ("tree", 5)):
                path = experiment(f'<algorithm name="{name}"/>', root=f'name="{name}" priority="{priority}"')
                cli("run", path, "--queue")
            with datagen.open_database() as database:
                wait_until(lambda: list(database.results().status) == ["done"] * 2)
                cli("run", experiment('<algorithm name="lda"/>'), "--queue")
                wait_until(lambda: list(database.results().status) == ["done"] * 3)
                assert list(database.results().sort_values("started").algorithm) == ["tree", "stump", "lda"]
        finally:
            process.terminate()
