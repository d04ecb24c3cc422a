"""A loaded suite and its cells: the public interface to their specs and files."""

import os
from collections.abc import Callable, Iterator
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from datagen.api.building import build_or_raise
from datagen.api.spec import Spec
from datagen.builder.options import BuildOptions
from datagen.notebook import MAX_ROWS, format_html
from datagen.suites.cells import CellPlan
from datagen.suites.plan import SuitePlan
from datagen.table import Table

if TYPE_CHECKING:
    import pandas as pd

    from datagen.builder.suite_validation import SuiteValidation
    from datagen.truth.arrays import Arrays


def _get_field_values(plan: CellPlan | SuitePlan) -> list[Any]:
    return [getattr(plan, dataclass_field.name) for dataclass_field in fields(plan)]


class Cell(CellPlan):
    """One dataset of a suite. It is compiled only when it is loaded or sampled.

    Attributes
    ----------
    name : str
        The dataset's name, which is also the stem of its file.
    params : dict
        The value of each suite parameter.
    point, replicate : int
        The numbers of the design point and of the replicate.
    seed : int
        Cells with the same seed are paired: they differ only in their factors.

    Examples
    --------
    >>> cell = datagen.load("specs/noisy-labels.xml")[0]
    >>> frame, bayes_error = cell.sample(), cell.load().truth.bayes_error
    """

    @classmethod
    def from_plan(cls, plan: CellPlan) -> "Cell":
        return cls(*_get_field_values(plan))

    def load(self) -> Spec:
        """Compile this dataset, and return its `Spec`. Raise `DatagenError` if it is invalid."""
        return Spec.from_compiled(super().load())

    def sample(self, rows: int | None = None, sample: int = 0) -> "pd.DataFrame":
        """Compile this dataset, and return a DataFrame. The parameters are those of `Spec.sample`."""
        return self.load().sample(rows, sample)

    def sample_table(self) -> Table:
        """Return the rows of `sample`, so that `describe`, `fit` and `recommend` take a cell."""
        return self.load().sample_table()

    def _repr_html_(self) -> str:
        summary = {"seed": self.seed, "replicate": self.replicate, "params": self.params}
        return format_html(f"Cell {self.name}", summary)


class Suite(SuitePlan):
    """A sequence of `Cell`, ordered by template, design point and replicate. `datagen.load` returns it.

    Attributes
    ----------
    name : str
        The suite's name.
    seed : int
        The seed from which the design and the cells' seeds are derived.
    expanded : str
        The XML text of a suite that lists each dataset's explicit spec.

    Examples
    --------
    >>> suite = datagen.load("specs/noisy-labels.xml")
    >>> frames = {cell.name: cell.sample() for cell in suite[:2]}
    """

    @classmethod
    def from_plan(cls, plan: SuitePlan) -> "Suite":
        return cls(*_get_field_values(plan))

    @overload  # type: ignore[override]
    def __getitem__(self, index: int) -> Cell: ...
    @overload
    def __getitem__(self, index: slice) -> list[Cell]: ...
    def __getitem__(self, index: int | slice) -> Cell | list[Cell]:
        if isinstance(index, slice):
            return [self[cell_index] for cell_index in range(len(self))[index]]
        return Cell.from_plan(super().__getitem__(index))

    def __iter__(self) -> Iterator[Cell]:
        return map(Cell.from_plan, super().__iter__())

    def __repr__(self) -> str:
        return f"<Suite {self.name}: {len(self)} datasets, {self.method} design, seed {self.seed}>"

    def iter_arrays(
        self, jobs: int | None = None, truth: bool = False, shard: str | None = None
    ) -> Iterator["Arrays"]:
        """Generate each dataset as `Spec.sample_arrays` does, in order, in bounded memory.

        The result is also a PyTorch `IterableDataset`, whose datasets are split among a loader's workers.

        Parameters
        ----------
        jobs : int, optional
            The number of processes. By default one per core. The result does not depend on it.
        truth : bool
            Also compute each row's true class probabilities, or in regression its mean and stddev.
        shard : str, optional
            `"I/N"` yields only shard I of N, from 1, as in `build`.

        Returns
        -------
        iterator of Arrays
            An invalid dataset raises `DatagenError`; the next call continues after it.

        Examples
        --------
        >>> X, y = next(datagen.load("specs/noisy-labels.xml").iter_arrays(jobs=1))
        """
        from datagen.builder.streaming import ArrayStream

        return ArrayStream(self, BuildOptions(truth=truth, shard=shard, jobs=jobs))

    def _repr_html_(self) -> str:
        records = [{"name": cell.name, "seed": cell.seed, "params": cell.params} for cell in self[:MAX_ROWS]]
        summary = {
            "size": len(self),
            "design": self.method,
            "factors": list(self.design.factors),
            "replicates": self.replicates,
            "seed": self.seed,
            "datasets": records,
        }
        return format_html(f"Suite {self.name}", summary, {"datasets": len(self)})

    def design_table(self) -> "pd.DataFrame":
        """Return the design, without compiling any dataset.

        Returns
        -------
        DataFrame
            One row per dataset: `name`, `template`, `point`, `seed`, each parameter and `replicate`.
            A parameter with one of the first four names has the prefix `param.`.

        Examples
        --------
        >>> design = datagen.load("specs/noisy-labels.xml").design_table()
        """
        import pandas as pd

        self.check_listable()

        def create_row(cell: Cell) -> dict[str, object]:
            fixed_columns = {
                "name": cell.name,
                "template": cell.template.name,
                "point": cell.point,
                "seed": cell.seed,
            }
            params = {
                f"param.{name}" if name in fixed_columns else name: value
                for name, value in cell.params.items()
            }
            return {**fixed_columns, **params, "replicate": cell.replicate}

        return pd.DataFrame([create_row(cell) for cell in self])

    @cached_property
    def expanded(self) -> str:
        """A suite that lists the explicit spec of every dataset, and builds the same data."""
        from datagen.suites.expansion import expand_suite

        self.check_listable()
        return expand_suite(self)

    def check(self, jobs: int | None = None) -> "SuiteValidation":
        """Compile every dataset. Raise a `DatagenError` that lists the invalid ones, if any.

        Parameters
        ----------
        jobs : int, optional
            The number of processes. By default one per core.

        Returns
        -------
        object
            The ranges of the row and column counts, and the estimated size as ARFF.

        Examples
        --------
        >>> suite = datagen.load("specs/noisy-labels.xml", params={"n": 50, "flip": 0, "kind": "tree"})
        >>> sizes = suite.check()
        """
        from datagen.builder.suite_validation import validate_suite

        self.check_listable()
        result = validate_suite(self, jobs)
        result.raise_if_invalid()
        return result

    def build(
        self,
        output: str | os.PathLike[str] | None = None,
        *,
        progress: Callable[[int, int], None] | None = None,
        **options: Any,
    ) -> Path:
        """Build the datasets that are missing or stale in the directory `output`, or write all to FILE.h5.

        If some datasets fail, the others are still built, and then a `DatagenError` lists the failures.

        Parameters
        ----------
        output, progress, **options
            As for `datagen.build`. The options are `format`, `rows`, `sample`, `truth`, `shard`, `prune`,
            `force`, `jobs`, `scheduler`, `context_rows` and `keep_missing`.

        Returns
        -------
        Path
            The output directory, or the HDF5 file.

        Examples
        --------
        >>> suite = datagen.load("specs/noisy-labels.xml", params={"n": 50, "flip": 0, "kind": "tree"})
        >>> directory = suite.build("noisy", format="csv")
        """
        return build_or_raise(self, output, progress, **options)
