"""Concurrency: threads, the process pool, the worker with a timeout, and Dask clusters."""
