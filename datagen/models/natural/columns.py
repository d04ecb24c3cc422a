"""The attgens of a `<natural>`.

Each column has a latent mean: the effect of the row's class and mode, plus a slope times the score of an
earlier column, its hub. A score is a function of the written value, so the mode is the only hidden random
variable, and the posterior is exact. Nothing is calibrated on a sample.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from datagen.models.natural.settings import Settings, interpolate, interpolate_log
from datagen.spec.literals import join_list
from datagen.spec.nodes import Node
from datagen.spec.syntax import quote_name
from datagen.streams import RandomStream
from datagen.table import Array

_MAX_AFFECTED_COLUMNS = 40
"""The class acts directly on some of this many columns, and on the others through their hubs."""
_MAX_LABELS = 24
_MIN_SIGMA = 0.01


class _ColumnUniforms(NamedTuple):
    """The uniform numbers from which one column's properties are drawn."""

    correlation: float
    sign: float
    hub: float
    effect: float
    interaction: float
    derived: float
    constant: float
    sparse: float
    bounded: float
    steps: float
    decimals: float
    shape: float
    location: float


@dataclass(frozen=True)
class _Column:
    name: str
    rank: int
    """The position in the causal order, from 1."""
    uniforms: _ColumnUniforms
    mean_attrs: dict[str, str]
    """The `parent` and `inputs` of the latent mean."""
    coefficients: Array
    """The latent mean's intercept and slope, for each class and mode."""
    residual_std: float
    steps: float
    """The number of rounding steps in one standard deviation."""
    decimals: int


class ColumnBuilder:
    """Generates the attgens of one `<natural>`."""

    def __init__(
        self,
        node: Node,
        settings: Settings,
        prefix: str,
        parent: str | None,
        class_count: int,
        stream: RandomStream,
    ) -> None:
        self._node, self._settings, self._prefix, self._stream = node, settings, prefix, stream
        self._class_count = class_count
        self._attgens: list[Node] = []
        self._hub_scores: dict[int, str] = {}
        self._group_names = [] if parent is None else [parent]

    def build_attgens(self) -> list[Node]:
        """Return the hidden attgens and the columns, which are in the order of their names."""
        settings, stream, count = self._settings, self._stream, self._settings.attribute_count
        if settings.mode_count > 1:
            self._group_names.append(mode_name := f"_{self._prefix}_mode")
            self._add_attgen(mode_name, hidden="true", type="fixedprob", cardinality=str(settings.mode_count))
        rotation = stream.draw_index(count)
        ranks = [(index + rotation) % count + 1 for index in range(count)]
        names = [f"{self._prefix}{index + 1}" for index in range(count)]
        self._hub_scores = {rank: f"_{name}_score" for rank, name in zip(ranks, names, strict=True)}
        is_nominal = (stream.draw_permutation(count) < settings.nominal_count).tolist()
        effects, slope_factors = self._draw_group_effects(min(count, _MAX_AFFECTED_COLUMNS))
        for index, row in enumerate(stream.draw_uniforms(count, len(_ColumnUniforms._fields)).tolist()):
            rank, u = ranks[index], _ColumnUniforms(*row)
            column = self._create_column(names[index], rank, u, effects, slope_factors)
            follows_numbers = index > 1 and not any(is_nominal[index - 2 : index])
            if is_nominal[index]:
                self._add_nominal(column)
            elif (
                follows_numbers and rank > settings.hub_count + 2 and u.derived < settings.derived_probability
            ):
                first, second = map(quote_name, names[index - 2 : index])
                expression = f"{second} + {(1, 1, 2, -1)[int(4 * u.shape)]} * {first}"
                self._add_attgen(column.name, type="formula", decimals="6", expr=expression)
            elif rank > settings.hub_count + 8 and u.constant < settings.constant_probability:
                self._add_attgen(column.name, type="constant", value="0")
            elif rank > 2 and u.sparse < settings.sparse_probability:
                self._add_sparse(column)
            elif u.bounded < settings.bounded_probability:
                self._add_bounded(column)
            else:
                self._add_skewed(column)
        return self._attgens

    def _draw_group_effects(self, column_count: int) -> tuple[Array, Array]:
        """Return the standardised effects and the slope factors, each as columns x (classes * modes)."""
        mode_count, shape = self._settings.mode_count, (column_count, self._class_count)
        mode_scale = self._settings.mode_scale if mode_count > 1 else 0
        effects = self._stream.draw_normals(*shape, mode_count)
        if self._class_count > 1:
            effects = self._stream.draw_normals(*shape, 1) + mode_scale * effects
            effects /= math.sqrt(1 + mode_scale**2 / 2)
        effects = effects.reshape(column_count, -1)
        # Centring keeps the latent means in the range that the marginal distributions assume.
        effects -= effects.mean(axis=1, keepdims=True)
        slope_factors = np.minimum(3 * self._stream.draw_uniforms(*shape, 1) - 1.2, 1)
        return effects, slope_factors.repeat(mode_count, axis=2).reshape(column_count, -1)

    def _create_column(
        self, name: str, rank: int, u: _ColumnUniforms, effects: Array, slope_factors: Array
    ) -> _Column:
        settings, slope, mean_attrs = self._settings, 0.0, {}
        if rank > 1 and u.sign > 0.08 and settings.correlation > 0:
            exponent = 3 * u.correlation ** (1.25 + min(settings.attribute_count / 80, 0.6))
            slope = min(settings.correlation**exponent, 0.9995) * (-1 if u.sign > 0.77 else 1)
            mean_attrs["inputs"] = join_list(
                [self._hub_scores[1 + int(u.hub * min(rank - 1, settings.hub_count))]]
            )
        effect = interpolate_log(u.effect, 0.55, 1.8) * math.sqrt(1 - slope**2) / rank**0.18
        is_affected = bool(self._group_names) and rank <= len(effects)
        effect = settings.separation * effect if is_affected and effect > 0.3 else 0.0
        has_interaction = is_affected and slope != 0 and u.interaction < settings.interaction_probability
        residual_std = math.sqrt((1 - slope**2) / (1 + effect**2))
        coefficients = np.zeros((effects.shape[1] if effect or has_interaction else 1, 1 + (slope != 0)))
        if effect or has_interaction:
            mean_attrs["parent"] = join_list(self._group_names)
            coefficients[:, 0] = effect * residual_std * effects[rank - 1]
        if slope:
            coefficients[:, 1] = slope * slope_factors[rank - 1] if has_interaction else slope
        steps = settings.precision * interpolate_log(u.steps, 0.12, 6) ** settings.heterogeneity
        steps += 0.08 if rank > 2 else 0.5
        decimals = min(max(round(math.log10(steps) + interpolate(u.decimals, -1.2, 0.8)), 0), 6)
        return _Column(name, rank, u, mean_attrs, coefficients, residual_std, steps, decimals)

    def _create_attgen(self, *children: Node, **attrs: str) -> Node:
        return Node("attgen", attrs, children, self._node.location)

    def _add_attgen(self, name: str, *children: Node, **attrs: str) -> None:
        self._attgens.append(self._create_attgen(*children, attname=name, **attrs))

    def _add_mean(self, column: _Column, offset: float, scale: float) -> str:
        """Add `offset` + `scale` * the latent mean as a hidden attgen, and return an expression for it."""
        if not column.mean_attrs:
            return f"{offset:.6g}"
        coefficients = scale * column.coefficients
        coefficients[:, 0] += offset
        row_format = " ".join(["%.6g"] * coefficients.shape[1])
        text = ";".join([row_format] * len(coefficients)) % tuple(coefficients.ravel().tolist())
        name = f"_{column.name}_mean"
        self._add_attgen(name, hidden="true", type="linear", **column.mean_attrs, coefficients=text)
        return quote_name(name)

    def _add_score(self, column: _Column, **attrs: str) -> None:
        """If `column` is a hub, add its approximately standardised value as a hidden attgen."""
        if column.rank <= self._settings.hub_count:
            self._add_attgen(self._hub_scores[column.rank], hidden="true", **attrs)

    def _get_lognormal_parameters(self, column: _Column) -> tuple[float, float]:
        """Return the median, and the standard deviation of the logarithm."""
        exponent = min(0.25 + self._settings.heterogeneity, 1.2)
        sigma = self._settings.skew * interpolate_log(column.uniforms.shape, 0.3, 3) ** exponent
        sigma = min(max(sigma, _MIN_SIGMA), 2.2)
        return column.steps / 10**column.decimals / sigma / (1 + sigma), sigma

    def _add_skewed(self, column: _Column) -> None:
        median, sigma = self._get_lognormal_parameters(column)
        self._add_attgen(
            column.name,
            type="lognormal",
            decimals=str(column.decimals),
            mu=self._add_mean(column, math.log(median), sigma),
            sigma=f"{sigma * column.residual_std:.4g}",
        )
        minimum = min(0.1**column.decimals, median) / 3
        expression = f"log(max({quote_name(column.name)}, {minimum:.4g}) / {median:.6g}) / {sigma:.4g}"
        self._add_score(column, type="formula", expr=expression)

    def _add_sparse(self, column: _Column) -> None:
        median, sigma = self._get_lognormal_parameters(column)
        log_odds = interpolate(column.uniforms.location, -1.2, 2.2) + 3 * self._settings.sparse_probability
        mean = self._add_mean(column, 0, 1)
        self._add_attgen(
            column.name,
            self._create_attgen(weight=f"exp({log_odds:.3g} - 1.8 * {mean})", type="constant", value="0"),
            self._create_attgen(
                weight="1",
                type="lognormal",
                mu=f"{math.log(median + 0.1**column.decimals):.6g} + {0.7 * sigma:.4g} * {mean}",
                sigma=f"{sigma * column.residual_std:.4g}",
            ),
            type="combi",
            decimals=str(column.decimals),
        )
        self._add_score(column, type="formula", expr=f"where({quote_name(column.name)} > 0, 1.2, -.6)")

    def _add_bounded(self, column: _Column) -> None:
        width = interpolate_log(column.uniforms.shape, 2.5, 9)
        maximum = math.ceil(column.steps * width) / 10**column.decimals
        std, center = maximum / width, maximum * interpolate(column.uniforms.location, 0.3, 1)
        self._add_attgen(
            column.name,
            type="normal",
            decimals=str(column.decimals),
            min="0",
            max=str(maximum),
            mean=f"min(max({self._add_mean(column, center, std)}, 0), {maximum})",
            stddev=f"{std * column.residual_std:.4g}",
        )
        slope = 1 / (0.85 * std)
        coefficients = f"{-(0.8 * center + 0.1 * maximum) * slope:.6g} {slope:.6g}"
        self._add_score(column, type="linear", inputs=join_list([column.name]), coefficients=coefficients)

    def _add_nominal(self, column: _Column) -> None:
        settings, u = self._settings, column.uniforms
        is_binary = u.bounded < settings.binary_probability
        label_count = 2 if is_binary else round(min(2 + u.shape**-1.1, _MAX_LABELS))
        unevenness = interpolate_log(u.steps, 0.4, 2) ** min(settings.heterogeneity, 1.3)
        log_weights = unevenness * (2 * self._stream.draw_uniforms(label_count) - 1)
        log_weights[0] += settings.rarity * interpolate(u.location, 0.4, 1.4)
        # Adjacent-category logits: each label's odds against the previous one rise with the latent mean.
        mean = self._add_mean(column, 0, 3.6 / label_count / max(column.residual_std, 0.3))
        weights = (
            f"exp({log_odds:.3g} + {index} * {mean})"
            for index, log_odds in enumerate((log_weights[1:] - log_weights[0]).tolist(), 1)
        )
        self._add_attgen(
            column.name, type="fixedprob", cardinality=str(label_count), weights=join_list(["1", *weights])
        )
        scores = (f"{1.6 * (2 * index + 1 - label_count) / label_count:.3g}" for index in range(label_count))
        self._add_score(column, type="linear", parent=join_list([column.name]), coefficients=";".join(scores))
