"""Goal solving: replaces free parameters with fixed values before the engine compiles a dataset."""
