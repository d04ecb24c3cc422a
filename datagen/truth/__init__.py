"""The ground truth: the target's posterior in each row, and the statistics derived from it."""
