"""The base revision. New databases are created directly from `schema.py`."""

revision = "1"
down_revision = None
