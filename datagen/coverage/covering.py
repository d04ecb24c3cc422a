"""`cover`: compares a suite with a reference in meta-feature space."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from datagen.coverage import filling
from datagen.coverage.evenness import Evenness, Ranges, compute_evenness
from datagen.coverage.gaps import (
    FeatureRange,
    Region,
    compare_features,
    compute_relative_distances,
    find_empty_regions,
)
from datagen.coverage.points import Points, Progress, find_source_files, measure_datasets
from datagen.coverage.reference import DEFAULT_FEATURES, load_shipped_reference
from datagen.coverage.scores import (
    MIN_DATASETS,
    Scores,
    compute_baseline,
    compute_expected_coverage,
    compute_scores,
)
from datagen.coverage.space import FeatureSpace
from datagen.errors import DatagenError, JobError, SourceLocation, check_integer_option, truncate_text
from datagen.files import write_text
from datagen.formats.reading import ReadOptions, Target
from datagen.metafeatures import select_features
from datagen.notebook import HtmlDisplay
from datagen.ownership import check_output, check_spec_output
from datagen.resolver.datasets import resolve_datasets
from datagen.spec.limits import Limit
from datagen.spec.values import parse_number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUITE_LIMIT = Limit(20_000, "datasets to cover")
REFERENCE_LIMIT = Limit(5_000, "reference datasets")
_IMAGE_SUFFIXES = (".png", ".svg", ".pdf")


@dataclass(frozen=True, repr=False)
class Coverage(HtmlDisplay):
    """The result of `cover`. Without a reference, it has `evenness` and no scores."""

    suite: Points
    reference: Points | None = None
    scores: Scores | None = None
    baseline: Scores | None = None
    """The scores of one half of the reference against the other half."""
    ranges: tuple[FeatureRange, ...] = ()
    empty: tuple[str, ...] = ()
    """The uncovered reference datasets, the most distant first."""
    regions: tuple[Region, ...] = ()
    evenness: Evenness | None = None
    sources: frozenset[Path] = frozenset()
    """The files that the suite and the reference came from."""
    decisions: tuple[tuple[str, str], ...] = ()
    """The name and learning problem of each data file or frame."""

    def __repr__(self) -> str:
        summary = self.scores or f"evenness {self.evenness and self.evenness.mean:.2f}"
        return f"<Coverage of {len(self.suite)} datasets: {summary}>"

    @property
    def expected_coverage(self) -> float | None:
        """The expected coverage of a suite of this size from the reference's distribution."""
        return compute_expected_coverage(len(self.suite), len(self.reference)) if self.reference else None

    @property
    def giveaways(self) -> list[str]:
        """The features that differ significantly from the reference, by decreasing KS distance."""
        ranked = sorted(self.ranges, key=lambda feature_range: -feature_range.difference)
        return [feature_range.feature for feature_range in ranked if feature_range.gives_away]

    def figure(self, color: str | None = None) -> "Figure":
        """Return the 2-D map as a matplotlib figure, coloured by the parameter or meta-feature `color`."""
        from datagen.coverage.plotting import draw_map

        return draw_map(self, color)

    def save_map(
        self, path: str | os.PathLike[str], *, color: str | None = None, force: bool = False
    ) -> None:
        """Write `figure(color)` to `path`. `force` permits overwriting an input or a database."""
        from datagen.coverage.plotting import save_map

        check_output(validate_map_path(Path(path)), inputs=self.sources, force=force)
        save_map(self, path, color)

    def fill(
        self,
        count: int,
        output: str | os.PathLike[str] | None = None,
        *,
        vary: object = None,
        seed: int = 0,
        force: bool = False,
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> filling.Fill:
        """Create a suite of additional datasets that cover the gaps.

        Parameters
        ----------
        count : int
            The number of datasets, at most 1,000.
        output : path, optional
            The file to write the suite's XML to.
        vary : path, XML text or Suite, optional
            The suite whose templates and factors the datasets take. The default is the natural suite.
        seed : int
            The seed of the candidate datasets.
        force : bool
            Whether `output` may overwrite an input or a database.
        jobs, progress
            As in `cover`.

        Returns
        -------
        Fill
            The XML as `text`, and the `scores` of both suites together.

        Examples
        --------
        >>> datagen.cover("suite.xml").fill(20, "more.xml").scores  # doctest: +SKIP
        """
        filling.FILL_LIMIT.check(count := check_integer_option("fill", count, 1))
        if self.reference is None:
            raise DatagenError("fill requires a reference; give one, or use <goal> instead")
        prior = None if vary is None else filling.load_prior(vary, output)
        if output is not None:
            check_spec_output(output)
            inputs: dict[Path, str] = dict.fromkeys(self.sources, "the suite or its reference")
            inputs.update({} if prior is None else prior.input_files)
            check_output(output, inputs=inputs, force=force)
        result = filling.fill_gaps(
            self.suite, self.reference, count, check_integer_option("seed", seed), jobs, progress, prior
        )
        if output is not None:
            write_text(Path(output), result.text)
        return result

    def require(
        self,
        min_coverage: float | None = None,
        min_converse: float | None = None,
        max_auc: float | None = None,
        min_evenness: float | None = None,
    ) -> None:
        """Raise a `JobError` that names each given threshold that the result does not meet."""
        check_thresholds(self.scores is not None, min_coverage, min_converse, max_auc, min_evenness)
        values = asdict(self.scores) if self.scores else {}
        values |= {"evenness": self.evenness.minimum} if self.evenness else {}
        thresholds = {
            "coverage": min_coverage,
            "converse": min_converse,
            "auc": max_auc,
            "evenness": min_evenness,
        }
        failures = []
        for name, threshold in thresholds.items():
            if threshold is None:
                continue
            value = values[name]
            if not (value <= threshold if name == "auc" else value >= threshold):
                failures.append(
                    f"{name} is {value:.3f}, {'above' if name == 'auc' else 'below'} {threshold:g}"
                )
        if failures:
            raise JobError("; ".join(failures))

    def to_dict(self) -> dict[str, Any]:
        """Return the output of `cover --json`."""
        result: dict[str, Any] = {"datasets": len(self.suite)}
        if self.decisions:
            result["problems"] = [{"dataset": name, "summary": text} for name, text in self.decisions]
        if self.evenness:
            result["evenness"] = asdict(self.evenness)
        if self.scores and self.reference:
            result |= {"reference_datasets": len(self.reference), **asdict(self.scores)}
            result["expected_coverage"] = self.expected_coverage
            result |= {"verdict": self.scores.verdict, "baseline": self.baseline and asdict(self.baseline)}
            result |= {"features": list(map(asdict, self.ranges)), "giveaways": self.giveaways}
            result |= {"empty": list(self.empty), "regions": list(map(asdict, self.regions))}
        return result


def cover(
    suite: object,
    against: object = None,
    *,
    features: str | Sequence[str] | None = None,
    ranges: Ranges | None = None,
    params: Mapping[str, object] | None = None,
    seed: int | None = None,
    target: Target = None,
    task: str | None = None,
    nominal: Sequence[str] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Coverage:
    """Compare the meta-features of a suite's datasets with those of a reference.

    Parameters
    ----------
    suite : spec, directory, or list of specs, files and DataFrames
        The datasets to assess.
    against : same types as `suite`, or False, optional
        The reference. The default is 72 real classification datasets. False measures evenness instead.
    features : str or sequence of str, optional
        The meta-features that replace the 24 default ones.
    ranges : mapping, optional
        With `against=False`, the `(low, high)` that each named feature should fill.
    params, seed : optional
        Overrides for the specs in `suite`.
    target, task, nominal, decimal, encoding, header, ignore, keep
        As in `describe`; applied to each data file or DataFrame.
    jobs : int, optional
        The number of processes. The default is one per core.
    progress : callable, optional
        Called with the number of measured datasets and their total.

    Returns
    -------
    Coverage
        The scores, each feature's range and the uncovered regions.

    Examples
    --------
    >>> datagen.cover("suite.xml").scores.coverage  # doctest: +SKIP
    """
    options = ReadOptions(target, task, nominal, decimal, encoding, ignore, keep, header)
    requested = [*([features] if isinstance(features, str) else features or ()), *(ranges or ())]
    names = [selection.name for selection in select_features(requested or DEFAULT_FEATURES)]
    _check_ranges(ranges or {}, names, against)
    suite_datasets = _collect_datasets(
        suite, SUITE_LIMIT, 2 if against is False else MIN_DATASETS, params, seed
    )
    if against is False:
        points = measure_datasets(suite_datasets, names, jobs, progress, options)
        decisions = points.decisions
        points = points if requested else points.select_features(_find_measured_features(points))
        return Coverage(
            points,
            evenness=compute_evenness(points, ranges or {}),
            sources=find_source_files(suite_datasets),
            decisions=decisions,
        )
    reference_datasets = [] if against is None else _collect_datasets(against, REFERENCE_LIMIT, MIN_DATASETS)
    if against is None:
        reference, points = (
            load_shipped_reference(names),
            measure_datasets(suite_datasets, names, jobs, progress, options),
        )
        decisions = points.decisions
        if not requested and "classes" not in _find_measured_features(points):
            raise DatagenError(
                "these datasets have no classes, and the default reference is of classification; "
                "give --against, --no-reference, or a --feature for each meta-feature to compare"
            )
    else:
        all_points = measure_datasets([*suite_datasets, *reference_datasets], names, jobs, progress, options)
        decisions = all_points.decisions
        points, reference = (
            all_points.take(range(len(suite_datasets))),
            all_points.take(range(len(suite_datasets), len(all_points))),
        )
    measured = _find_measured_features(reference)
    if features and (unmeasured := [name for name in names if name not in measured]):
        raise DatagenError(f"no reference dataset has a value for '{unmeasured[0]}'; choose another feature")
    coverage = compare_points(points.select_features(measured), reference.select_features(measured))
    return replace(
        coverage, sources=find_source_files([*suite_datasets, *reference_datasets]), decisions=decisions
    )


def compare_points(suite: Points, reference: Points) -> Coverage:
    space = FeatureSpace.fit_unit_invariant(reference.values)
    suite_coordinates, reference_coordinates = (
        space.transform(suite.values),
        space.transform(reference.values),
    )
    relative_distances = compute_relative_distances(suite_coordinates, reference_coordinates)
    return Coverage(
        suite,
        reference,
        compute_scores(suite_coordinates, reference_coordinates),
        compute_baseline(reference_coordinates),
        tuple(compare_features(suite, reference)),
        tuple(
            reference.names[row]
            for row in np.argsort(-relative_distances, kind="stable")
            if relative_distances[row] > 1
        ),
        tuple(find_empty_regions(suite, reference, relative_distances > 1)),
    )


def check_thresholds(
    has_reference: bool,
    min_coverage: float | None,
    min_converse: float | None,
    max_auc: float | None,
    min_evenness: float | None,
) -> None:
    if has_reference and min_evenness is not None:
        raise DatagenError("--min-evenness does not apply with a reference; add --no-reference")
    if not has_reference and {min_coverage, min_converse, max_auc} != {None}:
        raise DatagenError("coverage, converse and AUC thresholds require a reference; use --min-evenness")


def validate_map_path(path: Path) -> Path:
    if path.suffix.lower() not in _IMAGE_SUFFIXES:
        raise DatagenError(
            f"a map's name must end in one of {', '.join(_IMAGE_SUFFIXES)}", SourceLocation(str(path))
        )
    return path


def parse_features(options: Sequence[str]) -> tuple[list[str], dict[str, tuple[float, float]]]:
    """Return the feature names and ranges in `options`, whose items are `NAME` or `NAME=LOW:HIGH`."""
    names, ranges = [], {}
    # As in `describe`, one option may list several. A comma before a digit is a mistaken decimal mark.
    for option in (item for argument in options for item in re.split(r"[,;](?!\d)", argument)):
        name, has_range, bounds = option.partition("=")
        names.append(name.strip())
        if has_range:
            if bounds.count(":") != 1:
                raise DatagenError(f"cannot read the range in '{truncate_text(option)}'; write NAME=LOW:HIGH")
            low, high = map(parse_number, bounds.split(":"))
            ranges[name.strip()] = low, high
    return names, ranges


def _check_ranges(ranges: Mapping[str, tuple[float, float]], names: Sequence[str], against: object) -> None:
    for name, (low, high) in ranges.items():
        if against is not False:
            raise DatagenError(f"the range of '{name}' applies only with --no-reference; remove the range")
        if name not in names:
            raise DatagenError(
                f"a range requires a scalar feature, not '{name}'; name one, such as mean_{name}"
            )
        if not low < high:
            raise DatagenError(f"the range of '{name}' from {low:g} to {high:g} is empty; give LOW:HIGH")


def _collect_datasets(
    source: object,
    limit: Limit,
    min_count: int,
    params: Mapping[str, object] | None = None,
    seed: int | None = None,
) -> list[object]:
    datasets = list(islice(resolve_datasets(source, params, seed), limit.maximum + 1))
    location = SourceLocation(str(source)) if isinstance(source, os.PathLike) else None
    limit.check(len(datasets), location)
    if len(datasets) < min_count:
        raise DatagenError(
            f"expected {min_count} or more {limit.unit}, got {len(datasets)}; give more datasets",
            location,
        )
    return datasets


def _find_measured_features(points: Points) -> list[str]:
    """Return the features for which at least one dataset has a value."""
    return [points.features[index] for index in np.flatnonzero(~np.isnan(points.values).all(axis=0))]
