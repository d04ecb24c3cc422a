"""The public functions that span several packages, and the public classes `Spec`, `Suite` and `Cell`."""

from datagen.api import db

__all__ = ["db"]
