"""The experiment database: settings, measurements and the run queue."""

from typing import TYPE_CHECKING

from datagen.lazy import create_lazy_getattr

if TYPE_CHECKING:
    from datagen.expdb.database import Database, open_database

__all__ = ["Database", "open_database"]
# Imported lazily: workers need the records, but not SQLAlchemy.
__getattr__ = create_lazy_getattr(__name__, dict.fromkeys(__all__, "database"))
