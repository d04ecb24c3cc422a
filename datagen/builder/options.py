"""The options of a dataset's or a suite's build."""

from dataclasses import dataclass, field

from datagen.builder.shards import Shard, parse_shard
from datagen.errors import DatagenError, check_integer_option
from datagen.spec import limits

DEFAULT_FORMAT = "arff"


@dataclass(frozen=True)
class BuildOptions:
    """The options of `datagen build`, validated on construction. The field names are public keywords."""

    format: str | None = None
    """None selects the format of the output's extension, or ARFF."""
    rows: int | None = None
    """None selects the spec's row count."""
    sample: int = 0
    truth: bool = False
    shard: str | None = None
    prune: bool = False
    force: bool = False
    jobs: int | None = None
    scheduler: str | None = None
    context_rows: int | None = None
    """HDF5 only: the value of `single_eval_pos`. None selects two thirds of the smallest dataset."""
    keep_missing: bool = False
    """HDF5 only: write NaN instead of imputing."""
    parsed_shard: Shard = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if self.format in ("hdf5", "h5"):
            raise DatagenError(f"format={self.format!r}: to write a suite as HDF5, give only -o FILE.h5")
        if self.format not in (None, "arff", "csv", "parquet"):
            # Deferred: this imports Polars, after which workers cannot be forked.
            from datagen.formats.writing import resolve_file_type

            object.__setattr__(self, "format", resolve_file_type(None, self.format).format)
        if self.rows is not None:
            limits.ROWS.check(row_count := check_integer_option("rows", self.rows))
            object.__setattr__(self, "rows", row_count)
        if self.jobs is not None:
            object.__setattr__(self, "jobs", check_integer_option("jobs", self.jobs, 1))
        if self.context_rows is not None:
            object.__setattr__(
                self, "context_rows", check_integer_option("context_rows", self.context_rows, 1)
            )
        object.__setattr__(self, "sample", check_integer_option("sample", self.sample))
        object.__setattr__(self, "parsed_shard", parse_shard(self.shard))
