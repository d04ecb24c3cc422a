from datagen.experiments.runner import queue_loop
from datagen.experiments.runner.queue_loop import BatchPrefetcher


def test_prefetching_follows_recent_completions_and_keeps_the_queue_order(
    database, create_run_record, monkeypatch
):
    monkeypatch.setattr(queue_loop, "_PREFETCH_SECONDS", float("inf"))
    experiment_id = database.enqueue("e", None, [create_run_record(f"d{index}") for index in range(8)])
    with database.open_runner(experiment_id) as runner:
        prefetcher = BatchPrefetcher(runner)
        batches = [prefetcher.get_batch(8)]
        assert database.get_status()[0]["running"] == 1
        prefetcher.record_completions(20)
        batches.append(prefetcher.get_batch(3))
        assert database.get_status()[0]["running"] == 4
        while batch := prefetcher.get_batch(3):
            batches.append(batch)
        assert [batch.dataset.name for batch in batches] == [f"d{index}" for index in range(8)]
    assert database.get_status()[0]["queued"] == 8
