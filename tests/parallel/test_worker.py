import os
import time
from contextlib import contextmanager

import pytest

import datagen
from datagen.parallel.worker import Worker, WorkerError

TIMEOUT = 60


@contextmanager
def open_worker(*bound_arguments):
    worker = Worker(*bound_arguments)
    try:
        yield worker
    finally:
        worker.stop()


def test_bound_arguments_come_first_and_keep_their_state():
    with open_worker([]) as worker:
        worker.call(TIMEOUT, list.append, 7)
        assert worker.call(TIMEOUT, list.copy) == [7]


def test_a_timeout_kills_the_process_and_the_next_call_restarts_it():
    with open_worker(600) as worker:
        with pytest.raises(TimeoutError):
            worker.call(0.2, time.sleep)
        assert not worker.is_alive
        assert worker.call(TIMEOUT, str) == "600"


def test_a_crash_raises_worker_error():
    with open_worker() as worker, pytest.raises(WorkerError, match="died"):
        worker.call(TIMEOUT, os._exit, 1)


def test_an_exception_keeps_the_process():
    with open_worker() as worker:
        pid = worker.call(TIMEOUT, os.getpid)
        with pytest.raises(WorkerError, match="TypeError"):
            worker.call(TIMEOUT, len, 1)
        assert worker.call(None, os.getpid) == pid


def test_a_datagen_error_is_the_cause():
    with open_worker() as worker, pytest.raises(WorkerError) as error:
        worker.call(TIMEOUT, datagen.load, "absent.xml")
    assert str(error.value.__cause__).startswith("absent.xml: ")


def test_submit_sends_each_yielded_value():
    with open_worker() as worker:
        worker.submit(range, 3)
        assert [worker.receive() for _ in range(3)] == [0, 1, 2]
