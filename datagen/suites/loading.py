"""Loading of a parsed `<suite>` as a `SuitePlan`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from datagen.errors import Diagnostics, format_suggestion, truncate_text
from datagen.spec import limits, ranges
from datagen.spec.conditions import apply_condition
from datagen.spec.declarations import CONDITION, PARAM_NAME, REPEAT_AS, REPEAT_COUNT
from datagen.spec.nodes import Node
from datagen.spec.parameters import Scope
from datagen.spec.ranges import Interval, Levels, Range
from datagen.spec.reader import Document
from datagen.spec.values import sanitize_file_name
from datagen.suites import elements
from datagen.suites.cells import DatasetTemplate
from datagen.suites.designs import Design, FactorialDesign, SampledDesign
from datagen.suites.parameters import SuiteParameters
from datagen.suites.plan import SuitePlan

_INDEX_COLUMNS = ("file", "template", "replicate")


def read_suite(
    document: Document, diagnostics: Diagnostics, overrides: Mapping[str, str], seed: int | None = None
) -> SuitePlan:
    """Return the plan of `document`. The reader's `diagnostics` are raised together with new ones."""
    root = document.root
    with diagnostics.collect(root.location):
        params = _collect_params(root, overrides, diagnostics)
        value_nodes = {name: node for name, node in params.items() if ranges.VALUE.name in node.attrs}
        parameters = SuiteParameters(tuple(params), value_nodes, seed)
        if seed is None:
            seed = elements.SEED.read(
                parameters.substitute(root, parameters.create_scope(), attribute_name=elements.SEED.name)
            )
        elif root.attrs.get("design") == "list" and any(
            "seed" in child.attrs for child in root.find_children("dataset")
        ):
            raise root.create_error("the datasets of this list have seeds of their own; leave out --seed")
        parameters = replace(parameters, seed=seed)
        scope = parameters.create_scope()
        root = parameters.substitute(root, scope)
        name = elements.NAME.read_optional(root) or sanitize_file_name(document.stem)
        templates = _read_templates(root, name, parameters, overrides, diagnostics)
        factors = {}
        for factor, node in params.items():
            with diagnostics.collect(node.location):
                substituted = node if factor in value_nodes else parameters.substitute(node, scope, factor)
                if factor_range := _read_factor_range(substituted, elements.DESIGN.read(root)):
                    factors[factor] = factor_range
        design, replicates = _create_design(root, factors, seed), elements.REPLICATES.read(root)
        limits.DATASETS.check(min(design.size * replicates * len(templates), 10**18), root.location)
    diagnostics.raise_if_any()
    suite = SuitePlan(name, elements.DESIGN.read(root), design, templates, replicates, seed or 0, parameters)
    suite.check_name_collisions()
    return suite


def _collect_params(root: Node, overrides: Mapping[str, str], diagnostics: Diagnostics) -> dict[str, Node]:
    params: dict[str, Node] = {}
    for node in root.find_children("param"):
        with diagnostics.collect():
            name = PARAM_NAME.read(node)
            if CONDITION.name in node.attrs:
                raise CONDITION.create_error(
                    node,
                    "a suite's parameter applies to every dataset; move it into <dataset>, or use where()",
                )
            if name in params:
                raise node.create_error(f"the parameter '{name}' is declared twice; rename or remove one")
            if name.lower() in _INDEX_COLUMNS:
                raise PARAM_NAME.create_error(
                    node, "the suite's index has a column of that name; choose another"
                )
            if name in overrides:
                value_field = ranges.VALUE if ranges.VALUE.name in node.attrs else ranges.VALUES
                node = replace(
                    node, attrs={"name": name, value_field.name: overrides[name].replace("${", "$${")}
                )
            params[name] = node
    return params


def _read_factor_range(node: Node, design: str) -> Range | None:
    factor_range, level_count = ranges.read_range(node), elements.LEVELS.read_optional(node)
    if factor_range and design == "list":
        raise node.create_error(
            'design="list" has no factors; give this parameter a value, or choose a design'
        )
    if not isinstance(factor_range, Interval):
        if level_count:
            raise elements.LEVELS.create_error(node, "this divides a range; give min and max, or remove it")
        return factor_range
    if level_count:
        return factor_range.create_grid(level_count)
    if design != "factorial":
        return factor_range
    if not factor_range.is_integer or factor_range.is_log:
        raise node.create_error(
            'a factorial design cannot cover a range; add levels="5", list values, or use design="lhs"'
        )
    limits.ITEMS.check(factor_range.high - factor_range.low + 1, node.location)
    return Levels(tuple(map(str, range(int(factor_range.low), int(factor_range.high) + 1))))


def _create_design(root: Node, factors: Mapping[str, Range], seed: int) -> Design:
    method = elements.DESIGN.read(root)
    if method in elements.SAMPLED_DESIGNS:
        return SampledDesign(factors, method, elements.SIZE.read(root), seed)
    if elements.SIZE.name in root.attrs:
        raise elements.SIZE.create_error(
            root, f'design="{method}" has no size; remove it, or use design="lhs"'
        )
    if method == "list" and elements.REPLICATES.read(root) > 1:
        raise elements.REPLICATES.create_error(
            root, 'design="list" builds each dataset once; use design="factorial"'
        )
    return FactorialDesign(
        {name: factor_range for name, factor_range in factors.items() if isinstance(factor_range, Levels)}
    )


def _read_templates(
    root: Node,
    suite_name: str,
    parameters: SuiteParameters,
    overrides: Mapping[str, str],
    diagnostics: Diagnostics,
) -> tuple[DatasetTemplate, ...]:
    templates, unnamed_count = [], 0
    settable_names = dict.fromkeys(parameters.names)
    for node, settings in _iter_dataset_nodes(root, parameters, parameters.create_scope(), {}):
        declared_names = dict.fromkeys(param.attrs.get("name", "") for param in node.find_children("param"))
        settable_names |= declared_names
        name = node.attrs.get("name")
        if name is None:
            unnamed_count += 1
            name = suite_name if unnamed_count == 1 else f"{suite_name}-{unnamed_count}"
        # Identifies the template independently of the suite's name.
        key = (node.attrs.get("name", unnamed_count), *(settings.values() if "name" in node.attrs else ()))
        template_settings = settings | {
            param_name: text for param_name, text in overrides.items() if param_name in declared_names
        }
        templates.append(DatasetTemplate(name, node, template_settings, key))
        limits.ELEMENTS.check(len(templates), node.location)
    if not any(node.tag == "dataset" for node in root.walk()) or not (templates or diagnostics.entries):
        diagnostics.add("the suite has no template; add a <dataset> that uses its parameters", root.location)
    for name in overrides:
        if name not in settable_names:
            message = (
                f"cannot set '{truncate_text(name)}': there is no such parameter; "
                f"{format_suggestion(name, settable_names)}"
            )
            diagnostics.add(message, root.location)
    return tuple(templates)


def _iter_dataset_nodes(
    parent: Node, parameters: SuiteParameters, scope: Scope, settings: dict[str, str]
) -> Iterator[tuple[Node, dict[str, str]]]:
    """Yield each `<dataset>` under `parent`, with the parameters of its enclosing `<repeat>` copies."""
    for child in parent.children:
        if child.tag == "param" or (node := apply_condition(child, scope, None)) is None:
            continue
        if node.tag == "dataset":
            yield node, settings
        elif node.tag == "repeat":
            counter_name = REPEAT_AS.read_optional(node)
            count = REPEAT_COUNT.read(parameters.substitute(node, scope, *settings.values()))
            dataset_count = sum(descendant.tag == "dataset" for descendant in node.walk())
            for number in range(1, count + 1 if dataset_count else 1):
                copy_settings = settings | ({counter_name: str(number)} if counter_name else {})
                for param in node.find_children("param"):
                    if apply_condition(param, Scope(copy_settings, scope), None) is None:
                        continue
                    name = PARAM_NAME.read(param)
                    substituted = parameters.substitute(
                        param, Scope(copy_settings, scope), name, str(number), *copy_settings.values()
                    )
                    if ranges.read_range(substituted):
                        raise param.create_error(
                            "a factor belongs directly in <suite>; move it out of <repeat>"
                        )
                    copy_settings[name] = ranges.VALUE.read(substituted)
                yield from _iter_dataset_nodes(node, parameters, Scope(copy_settings, scope), copy_settings)
