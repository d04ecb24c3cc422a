"""`datagen.plot`: the figure of each study."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from datagen import studies
from datagen.errors import DatagenError, SourceLocation, format_list, format_suggestion, truncate_text
from datagen.expdb.address import DatabaseLocation
from datagen.expdb.measures import get_builtin_scale
from datagen.ownership import check_output
from datagen.reports import charts
from datagen.reports.factor_charts import plot_factors, plot_winners
from datagen.reports.page import FIGURE_FORMATS, Chart, apply_style, write_figure
from datagen.studies.run_table import RunTable, open_runs
from datagen.studies.statistics import check_alpha

_Options = Mapping[str, Any]


def plot(
    study: str,
    /,
    *arguments: Any,
    output: str | os.PathLike[str] | None = None,
    axes: Sequence[str] | None = None,
    force: bool = False,
    **options: Any,
) -> Figure:
    """Draw the figure of a study, as `datagen study NAME --plot FILE` does.

    Parameters
    ----------
    study : str
        The name of the study, such as "effect".
    *arguments, **options
        The arguments of that study.
    output : path, optional
        A .pdf, .svg or .png file to save the figure to.
    axes : pair of str, optional
        For "mine": the factors or meta-features of the map. By default, the two that matter most.
    force : bool
        Permit overwriting a database.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, which needs no display.

    Examples
    --------
    >>> datagen.plot("effect", "flip", db="results.db", output="flip.pdf")  # doctest: +SKIP
    """
    if study not in _PLOTTERS:
        raise DatagenError(
            f"there is no study '{truncate_text(study)}'; {format_suggestion(study, list(_PLOTTERS))}"
        )
    if axes and study != "mine":
        raise DatagenError(f"axes applies to the study mine, not {study}; remove it")
    if output is not None:
        if Path(output).suffix[1:].lower() not in FIGURE_FORMATS:
            raise DatagenError(
                f"a figure needs one of the extensions {format_list(FIGURE_FORMATS)}",
                SourceLocation(str(output)),
            )
        check_output(output, force=force)
    if study == "diagnose":
        # As in the command, a suite is summarised by factor.
        options.setdefault("summarize", None)
    bound_arguments = inspect.signature(getattr(studies, study)).bind(*arguments, **options)
    bound_arguments.apply_defaults()
    options = bound_arguments.arguments
    check_alpha(options.get("alpha", 0.05))
    database: DatabaseLocation | None = options.pop("db")
    with open_runs(database, options.pop("experiment"), options.pop("where")) as runs, apply_style():
        figure = _PLOTTERS[study](runs, options | ({"axes": axes} if study == "mine" else {})).figure
        if output is not None:
            write_figure(figure, Path(output))
    return figure


def _to_list(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _get_measure_options(options: _Options) -> dict[str, Any]:
    return {name: options[name] for name in ("measure", "higher_is_better", "alpha")}


def _plot_comparison(runs: RunTable, options: _Options) -> Chart:
    ranks, pairs = (
        studies.compare(runs, **_get_measure_options(options), pairs=has_pairs) for has_pairs in (False, True)
    )
    return charts.plot_critical_difference(ranks, pairs, options["alpha"])


def _plot_curves(runs: RunTable, options: _Options) -> Chart:
    measure, higher_is_better = options["measure"], options["higher_is_better"]
    points = studies.curves(
        runs, points=True, measure=measure, higher_is_better=higher_is_better, pool=options["pool"]
    )
    if higher_is_better is None:
        higher_is_better = get_builtin_scale(measure or "error").maximize
    return charts.plot_curves(points, bool(higher_is_better))


_PLOTTERS: dict[str, Callable[[RunTable, _Options], Chart]] = {
    "effect": lambda runs, options: plot_factors(
        runs, _to_list(options["factor"]), _to_list(options["by"]), **_get_measure_options(options)
    ),
    "compare": _plot_comparison,
    "mine": lambda runs, options: plot_winners(
        runs, _to_list(options["axes"]), **_get_measure_options(options)
    ),
    "regress": lambda runs, options: charts.plot_coefficients(studies.regress(db=runs, **options)),
    "diagnose": lambda runs, options: charts.plot_bias_variance(studies.diagnose(runs, **options)),
    "curves": _plot_curves,
    "profile": lambda runs, options: charts.plot_profile(studies.profile(runs)),
}
