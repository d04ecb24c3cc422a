"""Expansion of the `<param>` elements of a learner or chain into parameter settings."""

import ast
import math
import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from datagen.errors import DatagenError, Diagnostics, add_location, truncate_text
from datagen.experiments.construction import resolve_estimator_paths
from datagen.experiments.runner.elements import SETTING_NAME, SIZE, TUNE, VALUE, VALUES
from datagen.experiments.tuning import Domain, Tuning, create_tuning, sample_interval
from datagen.spec import literals
from datagen.spec.limits import Limit
from datagen.spec.nodes import Node
from datagen.spec.ranges import INTEGER, MAX, MIN, SCALE, Interval, read_interval
from datagen.streams import RandomStream

SETTING_LIMIT = Limit(100_000, "settings of one algorithm or chain")
_KEYWORDS = {"true": True, "false": False, "none": None, "inf": math.inf}
_TUPLE_PATTERN = re.compile(r"\((.*)\)|\[(.*)\]|(.*[,;].*)", re.DOTALL)


def expand_settings(owner: Node, params: Sequence[Node], seed: int) -> list[dict[str, Any]]:
    """Return the cross product of the listed values and the points of a Latin hypercube over the ranges."""
    diagnostics, size = Diagnostics(), SIZE.read_optional(owner) or 10
    domains = _read_domains(params, diagnostics)
    if SIZE.name in owner.attrs and not any(MIN.name in param.attrs for param in params):
        diagnostics.add(
            f"{SIZE.format_attribute(owner)}: no <param> here has a range to sample; remove it",
            owner.location,
        )
    diagnostics.raise_if_any()
    listed_values = {name: domain for name, domain in domains.items() if isinstance(domain, tuple)}
    sampled_values = {
        name: sample_interval(domain, size, RandomStream("setting", seed, name))
        for name, domain in domains.items()
        if isinstance(domain, Interval)
    }
    points: list[Mapping[str, Any]] = [
        dict(zip(sampled_values, coordinates, strict=True))
        for coordinates in zip(*sampled_values.values(), strict=True)
    ]
    SETTING_LIMIT.check(math.prod(map(len, listed_values.values())) * max(len(points), 1), owner.location)
    return [
        {**dict(zip(listed_values, combination, strict=True)), **point}
        for combination in product(*listed_values.values())
        for point in points or [{}]
    ]


def read_tuning(algorithm: Node) -> Tuning | None:
    """Return the tuning that the `<tune>` of `algorithm` specifies, if it has one."""
    nodes = algorithm.find_children(TUNE.tag)
    if not nodes:
        return None
    if len(nodes) > 1:
        raise nodes[1].create_error("an <algorithm> takes one <tune>; put every tuned <param> in the first")
    diagnostics = Diagnostics()
    space = _read_domains(nodes[0].children, diagnostics)
    diagnostics.raise_if_any()
    return create_tuning(nodes[0], space)


def _read_domains(params: Sequence[Node], diagnostics: Diagnostics) -> dict[str, Domain]:
    domains: dict[str, Domain] = {}
    for param in params:
        with diagnostics.collect(), add_location(param.location):
            name = SETTING_NAME.read(param)
            if name in domains:
                raise SETTING_NAME.create_error(
                    param, "this parameter is given twice; use values to list several"
                )
            attribute_names = param.attrs.keys() - {SETTING_NAME.name}
            if attribute_names in ({VALUE.name}, {VALUES.name}):
                texts = [VALUE.read(param)] if VALUE.name in attribute_names else VALUES.read(param)
                domains[name] = resolve_estimator_paths(
                    tuple(map(parse_value, texts)), param.resolve_path("")
                )
            elif attribute_names - {SCALE.name, INTEGER.name} == {MIN.name, MAX.name}:
                domains[name] = read_interval(param, round_bounds=True)
            else:
                raise param.create_error("give a parameter one of value, values, or both min and max")
    return domains


def parse_value(text: str) -> Any:
    """Parse a parameter value. As in Python, 1 and 1.0 differ: scikit-learn reads a count or a fraction."""
    text = text.strip()
    if literals.NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdecimal() and len(text) < 100 else float(text)
    if text.startswith(("{", "[{")):
        try:
            return ast.literal_eval(text)
        except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            raise DatagenError(
                f"'{truncate_text(text)}' is not a Python dict of constants; write it as {{'C': [1, 10]}}"
            ) from None
    if match := _TUPLE_PATTERN.fullmatch(text):
        items = re.split("[,;]", match[match.lastindex or 0])
        return tuple(parse_value(item) for item in items if item.strip())
    return _KEYWORDS.get(text.lower(), text)
