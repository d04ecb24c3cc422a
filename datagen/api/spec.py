"""A loaded dataset spec: the public interface to its rows, its truth and its files."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from datagen.api.building import build_or_raise
from datagen.api.oracle import Oracle
from datagen.engine.dataset import CompiledDataset
from datagen.engine.intervention import apply_intervention
from datagen.engine.loading import load_expanded
from datagen.engine.model import DriftCalibration
from datagen.errors import check_integer_option
from datagen.notebook import format_html
from datagen.parallel.plugin_transfer import PluginBundle, bundle_plugins
from datagen.plugins import get_current_versions, select_plugins
from datagen.truth.arrays import Arrays, sample_arrays
from datagen.truth.table import sample_truth_table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Spec(CompiledDataset):
    """A compiled dataset spec, as returned by `datagen.load`. It is immutable, and can be pickled.

    Attributes
    ----------
    name : str
        The dataset's name.
    rows : int
        The default row count.
    seed : int
        The seed of the model and of its samples.
    target : str or None
        The name of the target column.
    params : mapping
        The value of each `<param>`, as text.
    variants : mapping
        The `Spec` of each `<variant>`, by name.
    expanded : str
        The XML text of the explicit spec.
    truth : Oracle
        The Bayes error, the class shares and each attribute's role, and methods that query the posterior.

    Examples
    --------
    >>> spec = datagen.load("specs/shifted.xml")
    >>> train, test = spec.sample(), spec.variants["test"].sample()
    >>> bayes_error = spec.truth.bayes_error
    """

    variants: Mapping[str, "Spec"] = field(default_factory=dict)

    @classmethod
    def from_compiled(cls, dataset: CompiledDataset) -> "Spec":
        values = {
            dataclass_field.name: getattr(dataset, dataclass_field.name)
            for dataclass_field in fields(dataset)
        }
        values["variants"] = {name: cls.from_compiled(variant) for name, variant in dataset.variants.items()}
        return cls(**values)

    @cached_property
    def truth(self) -> Oracle:
        """The ground truth, computed on first use. Under drift it is averaged over the spec's `rows`."""
        return Oracle.from_dataset(self)

    def __repr__(self) -> str:
        return f"<Spec {self.name}: {self.rows} rows, {len(self.model.outputs)} columns, seed {self.seed}>"

    def _repr_html_(self) -> str:
        # The truth is omitted, since it can take seconds to compute.
        attributes = [output.clean for output in self.model.outputs]
        attributes += [attribute for attribute in self.model.graph.values() if attribute.is_hidden]
        records = [
            {
                "name": attribute.name,
                "generator": " ".join(filter(None, (attribute.node.tag, attribute.node.attrs.get("type")))),
                "values": attribute.labels or "numeric",
                "parents": tuple(attribute.parents),
                "hidden": attribute.is_hidden or None,
            }
            for attribute in attributes
        ]
        summary = {"rows": self.rows, "seed": self.seed, "target": self.target, "params": self.params}
        return format_html(
            f"Spec {self.name}", summary | {"variants": list(self.variants), "attributes": records}
        )

    def __reduce__(self) -> tuple[Callable[..., "Spec"], tuple[object, ...]]:
        # The model holds closures, so it is compiled again from the explicit spec.
        names = {entry.name for entry in fields(self)} - {"model", "plugins"}
        values = {name: getattr(self, name) for name in sorted(names)}
        bundle = bundle_plugins(get_current_versions(self.plugins))
        return _restore_spec, (bundle, self.expanded, self.model.drift_calibrations, values)

    def intervene(self, values: Mapping[str, object]) -> "Spec":
        """Return the spec of the same individuals, had some attributes been set to `values`.

        Every concept, scaling and calibration is kept, and so is every cell's uniform number. Only those
        attributes and their descendants change. Noise and missing values still apply to them.

        Parameters
        ----------
        values : mapping
            A number or a label, by attribute name. The attribute may be hidden, or a concept.

        Returns
        -------
        Spec
            Named as in `first_do_x1=0`. Its variants have the same intervention.

        Examples
        --------
        >>> spec = datagen.load("specs/shifted.xml")
        >>> spec.intervene({"x1": 2}).sample()["x4"].equals(spec.sample()["x4"])
        True
        """
        return self.from_compiled(apply_intervention(self, values))

    def sample(self, rows: int | None = None, sample: int = 0, *, jobs: int | None = None) -> "pd.DataFrame":
        """Generate a sample in memory. The same arguments always return the same rows.

        Parameters
        ----------
        rows : int, optional
            The row count. By default the spec's.
        sample : int
            The index of the sample. Samples with different indices are independent.
        jobs : int, optional
            The number of threads. The result does not depend on it.

        Returns
        -------
        DataFrame
            Numeric columns are float64, and nominal columns are categorical.

        Examples
        --------
        >>> frame = datagen.load("specs/first.xml").sample(rows=100, sample=1)
        """
        return self.sample_table(rows, sample, jobs).to_pandas()

    def sample_arrays(self, rows: int | None = None, sample: int = 0, truth: bool = False) -> Arrays:
        """Generate the rows of `sample` as NumPy arrays.

        Parameters
        ----------
        rows, sample
            As for `sample`.
        truth : bool
            Also compute each row's true class probabilities, or in regression its mean and stddev.

        Returns
        -------
        Arrays
            It has `X`, `y`, `is_nominal`, `feature_names` and `probabilities`, and unpacks as `X, y`.

        Examples
        --------
        >>> X, y = datagen.load("specs/first.xml").sample_arrays(rows=100)
        """
        return sample_arrays(self, rows, sample, truth)

    def sample_truth(
        self, rows: int | None = None, sample: int = 0, *, jobs: int | None = None
    ) -> "pd.DataFrame":
        """Compute the ground truth of each row that `sample` returns.

        Parameters
        ----------
        rows, sample, jobs
            As for `sample`.

        Returns
        -------
        DataFrame
            The clean target, its true distribution, and the hidden and uncorrupted values.

        Examples
        --------
        >>> truth = datagen.load("specs/shifted.xml").sample_truth(rows=100)
        """
        return sample_truth_table(self, rows, sample, jobs).to_pandas()

    def batches(self, size: int, rows: int | None = None, sample: int = 0) -> Iterator["pd.DataFrame"]:
        """Generate the rows of `sample` in batches, in bounded memory.

        Parameters
        ----------
        size : int
            The row count of each batch. The last one can be smaller.
        rows, sample
            As for `sample`.

        Returns
        -------
        iterator of DataFrame
            Consecutive batches, indexed by row number in the sample.

        Examples
        --------
        >>> [len(batch) for batch in datagen.load("specs/first.xml").batches(400, rows=1000)]
        [400, 400, 200]
        """
        row_count, size = self.resolve_row_count(rows), check_integer_option("size", size, 1)
        step = size * max(self.model.block_size // size, 1)
        spans = (range(start, min(start + step, row_count)) for start in range(0, row_count, step))
        frames = (
            self.sample_range(self.model.create_table, span, row_count, sample, None).to_pandas(span.start)
            for span in spans
        )
        return (frame.iloc[start : start + size] for frame in frames for start in range(0, len(frame), size))

    def build(
        self,
        output: str | os.PathLike[str] | None = None,
        *,
        progress: Callable[[int, int], None] | None = None,
        **options: Any,
    ) -> Path:
        """Write the data with its manifest.

        Parameters
        ----------
        output, progress, **options
            As for `datagen.build`. The options are `format`, `rows`, `sample`, `truth`, `shard`, `force`,
            `jobs` and `scheduler`.

        Returns
        -------
        Path
            The data file.

        Examples
        --------
        >>> path = datagen.load("specs/first.xml").build("first.csv", rows=100)
        """
        return build_or_raise(self, output, progress, **options)


def _restore_spec(
    bundle: PluginBundle | None,
    expanded: str,
    drift_calibrations: tuple[DriftCalibration, ...],
    values: Mapping[str, Any],
) -> Spec:
    """Return the `Spec` with the field `values`, and the model of the explicit spec `expanded`."""
    base = load_expanded(expanded)
    model = (base.variants[values["variant"]] if values["variant"] else base).model
    plugins = select_plugins(values["text"], expanded) if bundle else ()
    return Spec(model=replace(model, drift_calibrations=drift_calibrations), plugins=plugins, **values)
