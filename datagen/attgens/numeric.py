"""The `<attgen>` types that are numeric distributions."""

import dataclasses
import re
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from datagen.attgens.context import AttgenType, CompileContext, compile_all
from datagen.attgens.families import scipy_adapter
from datagen.attgens.families.base import (
    Distribution,
    ParameterDeclaration,
    check_plugin_class,
    get_parameter_declarations,
)
from datagen.attgens.families.continuous import Uniform
from datagen.attgens.families.empirical import Empirical, create_empirical
from datagen.attgens.numeric_generator import NumericGenerator
from datagen.attgens.rows import RowValue, create_empty_rows, evaluate_row_value
from datagen.errors import (
    DatagenError,
    SourceLocation,
    add_location,
    format_list,
    format_suggestion,
    truncate_text,
)
from datagen.lazy import collect_declarations
from datagen.plugins import Plugin
from datagen.spec import literals, values
from datagen.spec.declarations import Field, format_element
from datagen.spec.nodes import Node
from datagen.spec.syntax import ExpressionTree, parse_expression
from datagen.table import Array

FAMILIES = tuple(chain.from_iterable(collect_declarations("datagen.attgens.families", "FAMILIES")))

MIN = Field(
    "min", values.parse_row_expression, "The lower bound: the distribution is truncated, not clipped."
)
MAX = Field(
    "max", values.parse_row_expression, "The upper bound: the distribution is truncated, not clipped."
)


def add_bounds(node: Node, context: CompileContext) -> CompileContext:
    """Return `context` with the `min` and `max` of `node` added to its bounds."""
    if MIN.name not in node.attrs and MAX.name not in node.attrs:
        return context
    low, high = (
        (context.compile_number(node, bound_field),) if bound_field.name in node.attrs else ()
        for bound_field in (MIN, MAX)
    )
    return dataclasses.replace(
        context, lower_bounds=context.lower_bounds + low, upper_bounds=context.upper_bounds + high
    )


def _create_generator(
    family: Callable[..., Distribution], parameters: list[RowValue], node: Node, context: CompileContext
) -> NumericGenerator:
    if context.labels is not None:
        hint = f"use a nominal type for the values {format_list(context.labels)}"
        raise node.create_error(
            f"{format_element(node)} is numeric, but the enclosing attgen is nominal; {hint}"
        )
    is_discrete = bool(family(*(evaluate_row_value(value, create_empty_rows()) for value in parameters)).step)
    generator = NumericGenerator(
        family,
        tuple(parameters),
        node.location,
        context.lower_bounds,
        context.upper_bounds,
        context.decimals,
        is_integer=is_discrete or context.decimals == 0,
        attributes_text=" ".join(
            f'{name}="{truncate_text(text)}"' for name, text in node.attrs.items() if name != "attname"
        ),
    )
    generator.get_distribution(create_empty_rows())
    return generator


def _create_field(name: str, declaration: ParameterDeclaration) -> Field[ExpressionTree]:
    is_required = declaration.default is None and declaration.implicit_default is None
    return Field(name, values.parse_row_expression, declaration.doc, declaration.default, is_required)


def _create_family_type(name: str, family: Any, plugin: Plugin | None = None) -> AttgenType:
    by_name = get_parameter_declarations(family)
    declarations = {_create_field(*item): item[1] for item in by_name.items()}
    has_bound_parameters = any(field.name == MIN.name for field in declarations)

    def compile_family(node: Node, context: CompileContext) -> NumericGenerator:
        def compile_parameter(field: Field[ExpressionTree], declaration: ParameterDeclaration) -> RowValue:
            if declaration.implicit_default is not None and field.name not in node.attrs:
                return declaration.implicit_default
            return context.compile_number(node, field, declaration.domain)

        parameters = compile_all(partial(compile_parameter, *pair) for pair in declarations.items())
        # A uniform needs no truncation at its bounds, but rounding must not exceed them.
        if not has_bound_parameters or (context.decimals is not None and family is Uniform):
            context = add_bounds(node, context)
        guarded_family = _guard_family(plugin, node.location) if plugin else family
        return _create_generator(guarded_family, parameters, node, context)

    fields = (*declarations, *(() if has_bound_parameters else (MIN, MAX)))
    example = f'<attgen type="{name}" {family.example}/>'
    return AttgenType(name, family.__doc__, fields, example, compile=compile_family)


def adapt_plugin(plugin: Plugin) -> AttgenType:
    """Return the attgen type of a registered distribution."""
    reserved_names = (
        "type",
        "attname",
        "count",
        "hidden",
        "decimals",
        "latent",
        "probability",
        "weight",
        "when",
    )
    check_plugin_class(plugin, Distribution, reserved_names)
    return _create_family_type(plugin.name, plugin.definition, plugin)


def _guard_family(plugin: Plugin, location: SourceLocation) -> Any:
    """Return a subclass of the plugin's distribution whose failures are errors at `location`."""
    family = plugin.definition
    method_names = ("__init__", "check_parameters", *Distribution.__abstractmethods__)
    methods = {name: plugin.guard(getattr(family, name), location) for name in method_names}
    unchecked_ppf = methods["ppf"]

    def ppf(self: Distribution, u: Array) -> Array:
        quantiles = np.asarray(unchecked_ppf(self, u))
        if quantiles.dtype.kind not in "fiu" or (np.size(u) > 1 and quantiles.shape != np.shape(u)):
            message = f"returned {quantiles.dtype} of shape {quantiles.shape} from ppf"
            raise plugin.create_error(f"{message}; return one number for each value of u", location)
        return quantiles.astype(np.float64, copy=False)

    return type(family.__name__, (family,), methods | {"ppf": ppf})


def _parse_quantiles(text: str) -> Array:
    quantiles = np.array(values.create_list_parser(values.parse_number)(text))
    if len(quantiles) < 2 or (np.diff(quantiles) < 0).any():
        raise DatagenError("give two or more numbers, in ascending order")
    return quantiles


def _parse_weights(text: str) -> Array:
    return np.array(values.create_list_parser(values.parse_number)(text))


QUANTILES = Field(
    "quantiles",
    _parse_quantiles,
    "From minimum to maximum. They are evenly spaced unless there are `weights`.",
)
POINTS = Field(
    "points", values.parse_ascending, "Instead of `quantiles`: the only values, in ascending order."
)
WEIGHTS = Field(
    "weights",
    _parse_weights,
    "One for each interval between `quantiles`, where 0 is a gap; or for each of `points`. Default: equal.",
)


def _compile_empirical(node: Node, context: CompileContext) -> NumericGenerator:
    arguments = QUANTILES.read_optional(node), POINTS.read_optional(node), WEIGHTS.read_optional(node)
    with add_location(node.location):
        distribution = create_empirical(*arguments)
    return _create_generator(lambda: distribution, [], node, add_bounds(node, context))


def _parse_arguments(text: str) -> list[tuple[str | None, ExpressionTree]]:
    matches = (
        re.fullmatch(r"(?:(\w+)\s*=(?!=))?(.*)", item, re.DOTALL) for item in literals.split_list(text)
    )
    return [(match[1], parse_expression(match[2])) for match in matches if match]


DIST = Field(
    "dist", scipy_adapter.get_distribution, "The name of a `scipy.stats` distribution.", required=True
)
ARGS = Field("args", _parse_arguments, "Its shapes, `loc` and `scale`: in SciPy's order, or as `name=value`.")


def _compile_scipy(node: Node, context: CompileContext) -> NumericGenerator:
    dist = DIST.read(node)
    defaults = scipy_adapter.get_argument_defaults(dist)
    signature = f"{dist.name} takes {';'.join(defaults)}"
    arguments: dict[str, ExpressionTree] = {}
    for index, (keyword, tree) in enumerate(ARGS.read_optional(node) or ()):
        if index >= len(defaults) or (name := keyword or list(defaults)[index]) in arguments:
            raise ARGS.create_error(node, f"there are too many; {signature}")
        if name not in defaults:
            raise ARGS.create_error(node, f"{signature}, not '{name}'; {format_suggestion(name, defaults)}")
        arguments[name] = tree
    if missing := [name for name, default in defaults.items() if default is None and name not in arguments]:
        raise ARGS.create_error(node, f"{signature}; add {format_list(missing)}")
    trees = (arguments.get(name, default) for name, default in defaults.items())
    parameters = compile_all(partial(context.compile_number, node, ARGS, tree=tree) for tree in trees)
    return _create_generator(
        partial(scipy_adapter.adapt_distribution, dist), parameters, node, add_bounds(node, context)
    )


TYPES = (
    *(_create_family_type(family.__name__.lower(), family) for family in FAMILIES),
    AttgenType(
        "scipy",
        "Any other distribution of `scipy.stats`.",
        (DIST, ARGS, MIN, MAX),
        '<attgen type="scipy" dist="skewnorm" args="4;loc=10;scale=2"/>',
        compile=_compile_scipy,
    ),
    AttgenType(
        "empirical",
        "Piecewise linear through `quantiles`, or discrete on `points`. A repeated quantile is a point mass.",
        (QUANTILES, POINTS, WEIGHTS, MIN, MAX),
        f'<attgen type="empirical" {Empirical.example}/>',
        compile=_compile_empirical,
    ),
)
