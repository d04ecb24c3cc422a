"""The experiment runner: it plans runs, queues them, and executes them in worker processes."""
