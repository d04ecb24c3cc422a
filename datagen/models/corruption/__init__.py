"""Corruptions of written values: `<noise>` and `<missing>`."""
