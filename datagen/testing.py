"""The contract tests of distributions and concept types, which the built-ins pass too."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from lxml import etree
from scipy import stats

from datagen.api.spec import Spec
from datagen.api.specs import load
from datagen.attgens.element import TYPES as ATTGEN_TYPES
from datagen.attgens.families.base import Distribution
from datagen.attgens.numeric_generator import NumericGenerator
from datagen.attgens.rows import create_empty_rows
from datagen.models.concepts.element import TYPES as CONCEPT_TYPES
from datagen.plugins import get_plugins, isolate_plugins, register_concept, register_distribution
from datagen.spec.building import E
from datagen.table import Array

__all__ = ["check_concept", "check_distribution"]

_TEMPORARY_NAME = "under_test"
_QUADRATURE_POINTS = 20_000


@np.errstate(all="ignore")
def check_distribution(distribution: str | type, **parameters: object) -> None:
    """Raise `AssertionError` unless the methods of a distribution agree with each other.

    It checks `ppf`, `isf`, `cdf`, `sf`, the density or mass, the moments, array parameters and truncation.

    Parameters
    ----------
    distribution : str or class
        The name of a type, or a class, which need not be registered.
    **parameters
        The XML attributes to test, in addition to those of its `example`.

    Examples
    --------
    >>> check_distribution("gamma", shape=0.5)
    """
    with _register_temporarily("distribution", distribution) as name:
        element = _create_element(ATTGEN_TYPES.require(name).example, attname="x", **parameters)
        generator = _load_dataset(element).model.graph["x"].generator
        _require(isinstance(generator, NumericGenerator), f"'{name}' must be a numeric distribution")
        assert isinstance(generator, NumericGenerator)
        instance = generator.get_distribution(create_empty_rows())
        _check_quantiles(instance)
        _check_probabilities(instance)
        _check_moments(instance)
        _check_array_parameters(generator)
        if (
            "max" not in {field.name for field in ATTGEN_TYPES[name].fields[:-1]}
            and "max" not in element.attrib
        ):
            bound = float(instance.ppf(np.array([0.7]))[0])
            values = _load_dataset(_create_element(element, max=bound)).sample_table().columns[0].values
            _require(values.max() <= bound, f"with max={bound}, no value may exceed it")


def _check_quantiles(distribution: Distribution) -> None:
    u = np.concatenate([[1e-6], (np.arange(199) + 0.4142) / 199, [1 - 1e-6]])
    x = distribution.ppf(argument := u.copy())
    _require(np.array_equal(argument, u), "ppf must not modify its argument")
    _require(np.isfinite(x).all(), "ppf must be finite between 0 and 1")
    _require((np.diff(x) >= 0).all(), "ppf must not decrease")
    _require_close(distribution.ppf(u[50:53].copy()), x[50:53], "ppf(u[i]) must depend only on u[i]")
    below = x - distribution.step if distribution.step else np.nextafter(x, -np.inf)
    above = x if distribution.step else np.nextafter(x, np.inf)
    bracketed = np.clip(u, distribution.cdf(below), distribution.cdf(above))
    _require_close(bracketed, u, "cdf must invert ppf")
    _require_close(distribution.sf(x), 1 - distribution.cdf(x), "sf(x) must equal 1 - cdf(x)")
    _require_close(
        distribution.cdf(distribution.isf(1 - u)), distribution.cdf(x), "isf(q) must equal ppf(1 - q)"
    )
    outside = x[[0, -1]] + np.array([-1, 1]) * (np.ceil(np.ptp(x)) + 1)
    _require_close(
        distribution.cdf(outside), np.array([0, 1]), "cdf must be 0 below and 1 above the values", 1e-5
    )
    is_defined = ~np.isnan(distribution.log_probability(outside, 0.0))
    _require(is_defined.all(), "the log-probability must be -inf, not NaN, outside the support")


def _check_probabilities(distribution: Distribution) -> None:
    u = (np.arange(50) + 0.4142) / 50
    x = distribution.ppf(u.copy())
    probabilities = np.exp(distribution.log_probability(x, 0.0))
    if distribution.step:
        masses = distribution.cdf(x) - distribution.cdf(x - distribution.step)
        _require_close(probabilities, masses, "logpmf must be the logarithm of the steps of cdf")
        return
    low, high = distribution.ppf(u - 1e-5), distribution.ppf(u + 1e-5)
    is_smooth = high > low  # An atom has no density.
    masses = (probabilities * (high - low))[is_smooth] / 2e-5
    _require_close(
        masses, np.ones(len(masses)), "logpdf must be the logarithm of the derivative of cdf", 1e-2
    )


def _check_moments(distribution: Distribution) -> None:
    mean, variance = distribution.compute_moments()
    if not np.isfinite(variance):
        return
    # The trapezoid rule over normal scores, which reaches further into the tails than one over quantiles.
    scores = np.linspace(-7.5, 7.5, _QUADRATURE_POINTS)
    weights = stats.norm.pdf(scores) / stats.norm.pdf(scores).sum()
    x = distribution.ppf(stats.norm.cdf(scores))
    std = np.sqrt(variance) or 1.0
    _require(
        abs(weights @ x - mean) <= 0.01 * std,
        f"the mean is {weights @ x:.6g}, but compute_moments gives {mean}",
    )
    estimate = weights @ (x - mean) ** 2
    message = f"the variance is {estimate:.6g}, but compute_moments gives {variance}"
    _require(abs(estimate - variance) <= 0.03 * variance + 1e-12, message)


def _check_array_parameters(generator: NumericGenerator) -> None:
    u = (np.arange(20) + 0.4142) / 20
    constant = generator.family(*generator.parameters)
    per_row = generator.family(*(np.full(len(u), value) for value in generator.parameters))
    x = constant.ppf(u.copy())
    suffix = "must be the same for parameters that are arrays"
    _require_close(constant.cdf(per_row.ppf(u.copy())), constant.cdf(x), f"ppf {suffix}")
    _require_close(per_row.cdf(x), constant.cdf(x), f"cdf {suffix}")
    _require_close(
        per_row.log_probability(x, 0.0), constant.log_probability(x, 0.0), f"the log-probability {suffix}"
    )


def check_concept(concept: object, **parameters: object) -> None:
    """Raise `AssertionError` unless a concept type works as the engine requires.

    On four normal inputs `x1` to `x4`, it checks that the rows are reproducible and independent of the batch,
    that the expanded spec gives the same rows, and that a declared balance, Bayes error and R² hold.

    Parameters
    ----------
    concept : str, class or ConceptType
        The name of a type, or its definition, which need not be registered.
    **parameters
        The XML attributes to test, in addition to those of its `example`. `task` limits it to one task.

    Examples
    --------
    >>> check_concept("tree", depth=3)
    """
    with _register_temporarily("concept", concept) as name:
        element = _create_element(CONCEPT_TYPES.require(name).example, attname="y", **parameters)
        for outcome_name in ("classes", "values", "balance", "bayeserror", "r2", "task"):
            element.attrib.pop(outcome_name, None)
        inputs = E.attgen(attname="x", type="normal", count=4)
        if parameters.get("task") != "regression":
            _check_reproducibility(_load_dataset(inputs, element))
            spec = _load_dataset(inputs, _create_element(element, balance=[0.6, 0.4], bayeserror=0.2))
            codes = spec.sample()["y"].cat.codes.to_numpy()
            predicted = _sample_clean_truth(spec, "p_c2") > 0.5
            _require(
                abs(codes.mean() - 0.4) < 0.02, f'balance=".6;.4" must hold, but c2 has {codes.mean():.3f}'
            )
            error_rate = (predicted != codes).mean()
            _require(abs(error_rate - 0.2) < 0.02, f'bayeserror=".2" must hold, but it is {error_rate:.3f}')
        if parameters.get("task") != "classification":
            spec = _load_dataset(inputs, _create_element(element, task="regression", r2=0.7))
            _check_reproducibility(spec)
            y = spec.sample()["y"].to_numpy()
            r2 = 1 - np.mean((y - _sample_clean_truth(spec, "mean")) ** 2) / y.var()
            _require(abs(r2 - 0.7) < 0.03, f'r2=".7" must hold, but it is {r2:.3f}')


def _sample_clean_truth(spec: Spec, name: str) -> Array:
    """Return a column of the truth given `row` too, which is what a drifting concept is calibrated on."""
    truth = spec.sample_truth()
    return truth[f"clean_{name}" if f"clean_{name}" in truth else name].to_numpy()


def _check_reproducibility(spec: Spec) -> None:
    frame = spec.sample(2000)
    _require(frame["y"].nunique() > 1, "the target must vary")
    _require(
        spec.sample(2000).equals(frame), "the same seed must give the same rows; use no global random state"
    )
    batches = [spec.sample_block(start, start + 5, 2000)["y"] for start in range(0, 200, 5)]
    expected = spec.sample_block(0, 2000, 2000)["y"][:200]
    _require_close(np.concatenate(batches), expected, "a row's scores must depend only on that row", 1e-9)
    expanded = load(spec.expanded)
    assert isinstance(expanded, Spec)
    _require(expanded.sample(2000).equals(frame), "the expanded spec must give the same rows")


@contextmanager
def _register_temporarily(kind: str, component: object) -> Iterator[str]:
    """Yield the type name of `component`. A definition that has none is registered until the block exits."""
    names = [plugin.name for plugin in get_plugins(kind) if plugin.definition is component]
    if isinstance(component, str) or names:
        yield component if isinstance(component, str) else names[0]
        return
    with isolate_plugins():
        (register_concept if kind == "concept" else register_distribution)(_TEMPORARY_NAME)(component)
        yield _TEMPORARY_NAME


def _create_element(example: object, **attributes: object) -> etree._Element:
    """Return a copy of `example`, which is an element or its XML text, with `attributes` set."""
    element = etree.fromstring(example if isinstance(example, str) else etree.tostring(example))
    return E(element.tag, list(element), dict(element.attrib), attributes)


def _load_dataset(*elements: object) -> Spec:
    spec = load(E.dataset(elements, rows=20_000, seed=1))
    assert isinstance(spec, Spec)
    return spec


def _require(condition: object, message: str) -> None:
    if not condition:  # An assert statement would be skipped under `python -O`.
        raise AssertionError(message)


def _require_close(actual: Array, expected: Array, message: str, tolerance: float = 1e-6) -> None:
    np.testing.assert_allclose(
        actual, expected, rtol=tolerance, atol=tolerance, equal_nan=False, err_msg=message
    )
