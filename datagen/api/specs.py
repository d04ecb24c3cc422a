"""The public functions that load, build, expand and export a spec."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datagen.api.building import build_or_raise
from datagen.api.spec import Spec
from datagen.engine.dataset import CompiledDataset
from datagen.errors import DatagenError
from datagen.files import write_text
from datagen.ownership import check_output, check_spec_output
from datagen.resolver.loading import load_spec, resolve_spec
from datagen.spec.reader import Source

if TYPE_CHECKING:
    from datagen.api.suite import Cell, Suite
    from datagen.suites.cells import CellPlan
    from datagen.suites.plan import SuitePlan


def load(
    source: Source,
    params: Mapping[str, object] | None = None,
    seed: int | None = None,
    size: int | None = None,
) -> "Spec | Suite":
    """Validate and compile a dataset spec or a suite.

    Parameters
    ----------
    source : path, str or lxml element
        The spec's path, its XML text, or its root element, such as `datagen.E` builds.
    params : mapping, optional
        Values that override the spec's `<param>` elements, by name.
    seed : int, optional
        Overrides the spec's seed.
    size : int, optional
        Overrides the size of a `sobol`, `lhs` or `random` suite.

    Returns
    -------
    Spec or Suite
        A `Spec` for a `<dataset>`, and a `Suite` for a `<suite>`.

    Raises
    ------
    DatagenError
        If the spec is invalid. The message has the file and line of each error.

    Examples
    --------
    >>> spec = datagen.load("specs/shifted.xml", params={"dirt": 0.2}, seed=3)
    >>> frame = spec.sample(rows=100)
    """
    return _resize_suite(_to_public_class(load_spec(source, params, seed)), size)


def _resize_suite(loaded: "Spec | Suite", size: int | None) -> "Spec | Suite":
    if size is None:
        return loaded
    if isinstance(loaded, Spec):
        raise DatagenError(f"size={size} applies only to a suite, and this spec is one dataset; use rows")
    return loaded.with_size(size)


def resolve_public_spec(
    spec: "Source | Spec | Suite | Cell", params: Mapping[str, object] | None, seed: int | None
) -> "Spec | Suite":
    """Resolve a public function's `spec` argument. A cell is compiled."""
    return _to_public_class(resolve_spec(spec, params, seed))


def _to_public_class(source: "CompiledDataset | SuitePlan | CellPlan") -> "Spec | Suite":
    if isinstance(source, CompiledDataset):
        return source if isinstance(source, Spec) else Spec.from_compiled(source)
    from datagen.api.suite import Suite
    from datagen.suites.cells import CellPlan

    if isinstance(source, CellPlan):
        return _to_public_class(source.load())
    return source if isinstance(source, Suite) else Suite.from_plan(source)


def build(
    spec: "Source | Spec | Suite | Cell",
    output: str | os.PathLike[str] | None = None,
    *,
    params: Mapping[str, object] | None = None,
    seed: int | None = None,
    size: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    **options: Any,
) -> Path:
    """Write a dataset with its manifest, or the missing and stale datasets of a suite.

    Parameters
    ----------
    spec : path, str, Spec, Suite or Cell
        The spec's path, its XML text, or a loaded spec.
    output : path, optional
        A file, whose extension sets the format; a directory, which for one dataset must exist or end in `/`;
        `FILE.h5` for a whole suite; or `-` for standard output. By default it is inside `generated/`.
    params, seed
        As for `load`. Not allowed with a loaded spec.
    size : int, optional
        As for `load`.
    progress : callable, optional
        Called with (completed, total).
    format : {"arff", "csv", "parquet"}, optional
        By default the extension of `output`, else ARFF.
    rows : int, optional
        Overrides the spec's row count.
    sample : int
        The index of the independent sample; 0 by default.
    truth : bool
        Also write each row's ground truth.
    shard : str, optional
        `"I/N"` builds only shard I of N, from 1: of a suite's datasets, or of a dataset's rows.
    prune : bool
        Remove the datasets that a suite no longer lists.
    force : bool
        Overwrite an input, a database, or a modified or foreign file that has a derived name.
    jobs : int, optional
        The number of cores. The output does not depend on it.
    scheduler : str, optional
        The address of a Dask scheduler whose workers generate the data.
    context_rows : int, optional
        HDF5 only: the value of `single_eval_pos`. By default two thirds of the smallest dataset's rows.
    keep_missing : bool
        HDF5 only: write missing cells as NaN instead of imputing them.

    Returns
    -------
    Path
        The data file, or the suite's directory.

    Examples
    --------
    >>> path = datagen.build("specs/first.xml", "data/first.parquet", rows=1000, truth=True)
    """
    return build_or_raise(
        _resize_suite(resolve_public_spec(spec, params, seed), size), output, progress, **options
    )


def expand(
    spec: "Source | Spec | Suite | Cell",
    output: str | os.PathLike[str] | None = None,
    *,
    params: Mapping[str, object] | None = None,
    seed: int | None = None,
    force: bool = False,
) -> str:
    """Return the explicit spec, which builds the same rows and needs no other file.

    Parameters
    ----------
    spec : path, str, Spec, Suite or Cell
        The spec's path, its XML text, or a loaded spec.
    output : path, optional
        A file to which the text is also written.
    params, seed
        As for `load`. Not allowed with a loaded spec.
    force : bool
        Overwrite an input or a database.

    Returns
    -------
    str
        The XML text.

    Examples
    --------
    >>> text = datagen.expand("specs/first.xml", "explicit.xml")
    """

    resolved = resolve_public_spec(spec, params, seed)
    if output is not None:
        check_spec_output(output)
        check_output(output, inputs=resolved.input_files, force=force)
        write_text(Path(output), resolved.expanded)
    return resolved.expanded


def export(
    spec: "Source | Spec | Cell",
    output: str | os.PathLike[str],
    *,
    params: Mapping[str, object] | None = None,
    seed: int | None = None,
    force: bool = False,
) -> list[str]:
    """Write an all-nominal dataset spec as a Bayesian network file.

    Parameters
    ----------
    spec : path, str, Spec or Cell
        The spec's path, its XML text, or a loaded spec.
    output : path
        The file to write: `NAME.bif` for BIF, or `NAME.xmlbif` for XMLBIF.
    params, seed
        As for `load`. Not allowed with a loaded spec.
    force : bool
        Overwrite an input or a database.

    Returns
    -------
    list of str
        One line for each name that was changed because BIF does not allow it.

    Examples
    --------
    >>> xml = '<dataset rows="9"><attgen attname="coin" type="fixedprob" values="a;b"/></dataset>'
    >>> datagen.export(xml, "coin.bif")
    []
    """
    from datagen.engine import exporting

    resolved = resolve_public_spec(spec, params, seed)
    if not isinstance(resolved, Spec):
        raise DatagenError("export takes one <dataset>, not a suite; export the expanded spec of one dataset")
    return exporting.export(resolved, output, force)
